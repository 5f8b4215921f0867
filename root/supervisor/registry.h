/*
 * The list of running sandboxes, which the supervisor keeps for the meter in METER_DIR. Each has a
 * link whose text is "<tenant>/<owner>/<project>/<limit>/<is new>". One with writable mounts also
 * has a file "<id>.mounts", a JSON array of their entries (proto/attachments.h).
 */
#pragma once

#include <time.h>

#include "root/supervisor/binds.h"

struct registration {
    char sandbox[SANDBOX_ID_SIZE], subtree[2 * SANDBOX_ID_SIZE];
    char owner[2 * SANDBOX_ID_SIZE]; /* equal for the sandboxes of one user */
    struct timespec time;            /* tells a restarted sandbox from the one that was measured */
    uint32_t project;
    uint64_t limit;
    bool is_new; /* it had no files of its own when it was registered */
};

/* False if `name`, in METER_DIR, is not a sandbox's link. */
bool registry_read(int dir, const char *name, struct registration *registration);
/* That array, or NULL. */
json_t *registry_mounts(const char *sandbox);

/* Shares the spare space among the listed sandboxes that have quotas. */
int registry_share_disk(struct error *err);

/* Due at a start, before the next. A sandbox keeps its mounts when a reload changes them. */
int registry_note_mounts(const char *sandbox, const struct binds *binds, struct error *err);
/*
 * Puts a running sandbox under the meter, or changes its limit; a quota is in force on return.
 * That and removing it both outlast the meter's process.
 */
int registry_add(const struct supervisor_request *request, bool is_new, struct error *err);
void registry_remove(const char *sandbox);
