/*
 * The memory and process ids that all sandboxes share.
 *
 * The watchdog keeps their cgroup limited to what the host can spare. At that limit, or a tenant's,
 * the kernel would kill the largest process of anybody, or refuse the next fork of anybody. The
 * watchdog sees to it that whoever uses most loses a process instead, and reports every kill.
 */
#pragma once

#include "root/fs/cgroup.h"

/* For a process that service_jail.c has confined. It takes a pidfd for `hutch up`, and returns only
 * on failure. */
int watchdog_run(const struct cgroups *cgroups, int parent, struct error *err);
