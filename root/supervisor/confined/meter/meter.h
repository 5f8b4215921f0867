/*
 * The meter keeps sandboxes to their disk limits, and out of the host's reserve of space and
 * inodes.
 *
 * For sandboxes with a quota (quota.h) it only shares out the spare space, several times a second.
 * It measures the others, and the host folders that any sandbox can write to.
 *
 *     registry.h   which sandboxes run
 *     monitor.h    what root does for it
 *     volume.h     the free space of a file system, which is "short" while it lacks its reserve
 *     watch.h      when a sandbox is frozen and measured
 *     account.h    what it is charged for
 *     gauge.h      how much it may hold
 *     enforce.h    what happens when it holds more
 */
#pragma once

#include "root/fs/cgroup.h"

/*
 * For a process that service_jail.c has confined. It takes a pidfd for `hutch up`, and the socket
 * from monitor_start(). Returns only on failure.
 */
int meter_run(const struct cgroups *cgroups, int parent, int monitor, struct error *err);
