/* The host's end of one save, as proto/history.h describes it. */
#pragma once

#include "store/history/writer.h"

/* In one save. Its paths may go into a temporary file, which the store's limit does not count. */
#define HISTORY_RECORD_LIMIT 2000000
#define HISTORY_PATH_BYTES_LIMIT (256 * MIB)

struct pull {
    const char *store;
    struct history_writer *writer; /* if it is not open, the sandbox has no store yet */
    const json_t *arguments;
    const json_t *call; /* the details of a call that has just ended, or NULL */
    double silence;     /* the seconds for which the guest may send nothing */
    int64_t deadline;
    int hangup; /* POLLRDHUP here gives ECANCELED; may be -1 */
};

/*
 * Runs the save on a new connection to the guest, which is untrusted. Returns 1 if another author's
 * changes wait, and ENOTSUP for a guest of the release, which keeps no journal.
 */
int history_pull(int guest, const struct pull *pull, struct error *err);
