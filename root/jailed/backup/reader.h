/* Reading a backup, which is untrusted until its last byte has been checked. */
#pragma once

#include "lib/archive.h"
#include "lib/json.h"

struct destination {
    /*
     * Has the state folder's own folders, which are empty; the installed image builds as "builds",
     * which are passed over; and an empty DRAFT_DIR for the others.
     */
    int root;
    struct buffer *links; /* gets the text of DRAFT_LINKS */
    /* Makes sandboxes/<id>. */
    int (*make_sandbox_folder)(const char *id, struct error *err);
};

int reader_open(struct archive *in, int input, struct error *err);
/* Reads the first entry, and refuses a backup that this Hutch cannot use. */
int reader_check_manifest(struct archive *in, struct error *err);
/* Unpacks all others but the last, which it gives. No link is followed. */
int reader_unpack(struct archive *in, const struct destination *to, json_t **summary,
                  struct error *err);
