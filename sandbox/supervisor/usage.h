#pragma once

#include "sandbox/supervisor/cgroup.h"

/*
 * The bytes of disk that a running sandbox holds: its upper layer, and the deleted files that its
 * workload has open. The tree is untrusted and changing. It is walked by descriptor, no link is
 * followed, and no file is opened.
 */
uint64_t usage_measure(const struct cgroups *cgroups, const char *sandbox);
