/* The cgroups in which a server keeps its sandboxes, or a build its script. The plan says where. */
#pragma once

#include "root/common/plan.h"
#include "root/fs/cgroup.h"

struct cgroup_roots {
    struct cgroups cgroups;
    char *parent, *undo; /* on v2: the group that we left, if we did, and PLAN_CGROUP_UNDO */
};

/*
 * If the plan asks for it, this runs `argv` again in a systemd scope, and does not return. Call it
 * before become_root(): systemd would take the root of a user namespace for the real one.
 */
int cgroup_leave_shared(const struct plan *plan, char **argv, struct error *err);

/* A server's, after the state folder itself, so that the name follows a move but not a copy. */
char *cgroup_roots_name(void);
/* Ends the sandboxes that a server of that name left when it was killed. */
int cgroup_roots_remove_leftovers(const char *name, struct error *err);
/* Under --no-limits they are plain folders; see root/fs/confined/cgroup_none.c. */
int cgroup_roots_make(struct cgroup_roots *roots, const struct plan *plan, const char *name,
                      struct error *err);
/* Stops every sandbox, and puts our own group back as it was. Does nothing to zeroed roots. */
int cgroup_roots_remove(struct cgroup_roots *roots, struct error *err);
