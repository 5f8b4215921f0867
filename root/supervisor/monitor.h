/*
 * The monitor does for the confined meter the few things that take root. It trusts no request.
 *
 * For each one the meter passes it a new socket, on which the request is waiting. The reply comes
 * on that socket, and closing it abandons a walk.
 */
#pragma once

#include "root/fs/usage.h"

enum monitor_op {
    MONITOR_SHARE_DISK,       /* sets all quotas anew; `found` says whether the disk has any */
    MONITOR_FIND_CHECKPOINTS, /* `found` says whether CHECKPOINTS_MARK exists */
    /* The rest are about the sandbox at `subtree`. */
    MONITOR_COUNT_WRITES,
    MONITOR_OPEN_MOUNT, /* a read-only mount of `mount`, attached nowhere, follows the reply */
    MONITOR_MEASURE,    /* walks `mount` if it is still `inode`; at -1, the sandbox's own files */
    MONITOR_KILL_WORKLOAD,
};

struct monitor_request {
    enum monitor_op op;
    char subtree[2 * SANDBOX_ID_SIZE];
    int mount; /* an index into registry_mounts() */
    ino_t inode;
};

struct monitor_reply {
    struct error error; /* its code is 0 on success */
    bool found;
    /*
     * The bytes that a group's processes, and the children that they waited for, have written to
     * any disk. Only a hint: it counts overwritten files again, and misses empty ones and unawaited
     * children.
     */
    uint64_t written_by_workload, written_by_guest;
    struct usage usage;
};

/* Forks the monitor, which logs nothing. Returns the socket to it, whose closing ends it. */
int monitor_start(const struct cgroups *cgroups, struct error *err);
