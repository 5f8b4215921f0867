/* Making, limiting and ending the control groups that proto/cgroups.h describes. */
#pragma once

#include "lib/json.h"
#include "lib/pids.h"
#include "proto/cgroups.h"
#include "proto/supervisor.h"

#define CONTROLLERS_ENABLED "+memory +cpu +pids"
/* Holds the locks of layers, quotas, freezes and notes. Each `hutch up` makes a new one. */
#define SUPERVISOR_LOCK_FILE RUN_DIR "/supervisor.lock"
/* Under --no-limits, plain folders in here stand in for the groups. Upgrades rely on the name. */
#define NO_CGROUPS_DIR RUN_DIR "/roster"

/* Descriptors to which a process writes "0" to move itself into a group. */
struct cgroup_fds {
    int fds[CONTROLLER_COUNT];
    int count;
};

/* Writes CGROUP_RECORD. `hutch up` does so before it makes the groups, for the next start. */
int cgroups_record(const struct cgroups *cgroups, struct error *err);

/* The subtrees of all sandboxes that have a group in one hierarchy. */
json_t *cgroup_subtrees(const struct cgroups *cgroups, enum controller controller);

/* Makes the tenant's groups if need be. They stay until the server stops. */
int cgroup_limit_tenant(const struct cgroups *cgroups, const char *tenant,
                        const struct tenant_limits *limits, struct error *err);
/* EBUSY when the workload holds more memory than that now. */
int cgroup_adjust(const struct cgroups *cgroups, const char *subtree,
                  const struct sandbox_limits *limits, struct error *err);
int cgroup_create(const struct cgroups *cgroups, const char *subtree,
                  const struct sandbox_limits *limits, struct error *err);
int cgroup_open_fds(const struct cgroups *cgroups, const char *subtree, const char *group,
                    struct cgroup_fds *group_fds, struct error *err);
void cgroup_close_fds(struct cgroup_fds *group_fds);
int cgroup_enter(const struct cgroup_fds *group_fds, struct error *err);

/* Due once the first process of a sandbox exists. Without cgroups, that is how it is found. */
int cgroup_note_guest(const struct cgroups *cgroups, const char *subtree, pid_t guest,
                      struct error *err);

/* Held between a load and a store of proto/cgroup_notes.h. Gives a descriptor to close. */
int cgroup_lock_notes(const char *subtree);

void cgroup_members(const struct cgroups *cgroups, const char *subtree, const char *group,
                    struct pids *into);
/* A pidfd that the caller owns, or -1 if `pid` is not, or is no longer, in that sandbox. */
int cgroup_open_member(const struct cgroups *cgroups, const char *subtree, pid_t pid);
/* Sends `signal` to the processes of one group, and returns how many there were. */
int cgroup_signal(const struct cgroups *cgroups, const char *subtree, const char *group,
                  int signal);

/* For freezer.h. It only gives the order, and does nothing without cgroups. */
int cgroup_set_frozen(const struct cgroups *cgroups, const char *subtree, const char *group,
                      bool frozen, struct error *err);
/* Ends a pause and every hold of freezer.h, so that the processes can die. */
void cgroup_thaw_all(const struct cgroups *cgroups, const char *subtree);

/*
 * Kills the sandbox's processes and removes its groups. On success its overlay is unmounted too,
 * because the last process does that before it leaves its group.
 */
int cgroup_destroy(const struct cgroups *cgroups, const char *subtree, struct error *err);
