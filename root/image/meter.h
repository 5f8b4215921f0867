/* A build's limit on disk, and the free space that it must leave. */
#pragma once

#include "root/fs/cgroup.h"

/* The build has the cgroups of a sandbox, and this is its `subtree`. */
#define BUILD_SUBTREE "script"

struct build_meter {
    const struct cgroups *cgroups;
    const char *draft; /* the absolute path of the folder that holds `upper` */
    uint64_t limit, reserve;
    pid_t builder; /* is killed past either, and must not be reaped meanwhile */
};

/* Blocks until `done` can be read, or fails at a limit. */
int build_meter_watch(const struct build_meter *meter, int done, struct error *err);
/* Measures once. After build_meter_watch(), that catches the last writes. */
int build_meter_check(const struct build_meter *meter, struct error *err);
