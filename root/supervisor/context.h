/* One checked request, in a process that serves nothing else. */
#pragma once

#include "root/fs/cgroup.h"

/* What all sandboxes of an instance share. */
struct host {
    const char *images;
    int guest_program;
    int proc; /* one whose sysctls can be written */
    struct cgroups cgroups;
};

struct context {
    const struct host *host;
    const struct supervisor_request *request;
    const char *subtree; /* of its sandbox; see proto/cgroups.h */
    int peer;
    struct supervisor_reply *reply;
};

/* Runs with the locks of the request's sandbox and new snapshot held, and may block. */
typedef int request_handler(const struct context *context, struct error *err);
