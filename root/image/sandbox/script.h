/*
 * The first process of a build's sandbox. All code in this folder runs in the build's own user
 * namespace, where it has no privilege over the host.
 */
#pragma once

#include "root/fs/cgroup.h"

/* All that the script is given. */
struct recipe {
    const char *script;
    const char *secrets; /* PLAN_SECRETS, or NULL */
    const json_t *env;   /* stays in the image */
};

/* In the current folder: the overlay, and an empty folder in which to prepare the other mounts. */
#define SCRIPT_ROOT "root"
#define SCRIPT_MOUNTS "mounts"

/* What is mounted in the image, from that folder or from the host. A row of zeros ends it. */
extern const struct script_mount {
    const char *source, *target;
    bool read_only;
} script_mounts[];

/*
 * For PID 1 of new namespaces. On `channel` it sends a `struct error` and the proxy's listener, and
 * waits for a byte, which says that its ids are mapped and the overlay is mounted. It then gives up
 * all that a sandbox lacks, runs the script with both streams on `output`, and sends the outcome.
 */
_Noreturn void script_run(const struct recipe *recipe, const struct cgroup_fds *group_fds,
                          int output, int channel);
