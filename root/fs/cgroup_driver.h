/* What differs between cgroup v1, v2 and none. */
#pragma once

#include "lib/pids.h"
#include "proto/cgroups.h"

/* `group` is the path of a group's folder, and a `limit` of 0 is none. */
typedef int cgroup_limiter(const char *group, uint64_t limit, struct error *err);

struct cgroup_driver {
    /* In bytes, with no swap on top. EBUSY when the group holds more than that. */
    cgroup_limiter *limit_memory;
    cgroup_limiter *limit_shared_memory; /* of a group that the watchdog guards */
    cgroup_limiter *limit_cpu;           /* in microseconds of each 100 ms */
    cgroup_limiter *limit_pids;

    /* The names of a group's files, or NULL where it has no such file. */
    const char *enter;    /* a process writes "0" to it, to join */
    const char *delegate; /* takes the controllers for the groups beneath */
    const char *freeze, *freeze_word, *thaw_word;
    const char *state, *frozen_state; /* has that text once no process runs */
    const char *own_freeze;           /* begins with 1 if the order was for this very group */

    /* `group` is "guest" or "work" here. */
    void (*members)(const struct cgroups *cgroups, const char *subtree, const char *group,
                    struct pids *into);
    bool (*contains)(const char *subtree, pid_t pid);
    /* Optional. The second fails with EBUSY while the guest lives, as removing a cgroup does. */
    int (*note_guest)(const char *subtree, pid_t guest, struct error *err);
    int (*forget_guest)(const char *subtree, struct error *err);
};

extern const struct cgroup_driver cgroup_v1_driver, cgroup_v2_driver, cgroup_none_driver;

static inline const struct cgroup_driver *cgroup_driver(const struct cgroups *cgroups)
{
    return cgroups->version == CGROUP_V2   ? &cgroup_v2_driver
           : cgroups->version == CGROUP_V1 ? &cgroup_v1_driver
                                           : &cgroup_none_driver;
}
