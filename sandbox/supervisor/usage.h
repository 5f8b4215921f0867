#pragma once

#include "sandbox/supervisor/cgroup.h"

struct usage {
    uint64_t bytes;
    bool too_deep; /* some folders could not be looked into */
};

/*
 * The bytes of disk that a sandbox holds: its upper layer, and the deleted files that its
 * workload has open or mapped. Its quota says so, if it has one. Otherwise the tree, which is
 * untrusted and changing, is walked by descriptor: no link is followed, and no file is opened.
 */
struct usage usage_measure(const struct cgroups *cgroups, const char *place);
