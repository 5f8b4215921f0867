/*
 * The jails of the watchdog and the meter. Each has another id than root's, no network, and a root
 * that shows the instance's cgroups, the host's processes in /proc, the lock file and the audit
 * trail. Neither can look into a process.
 */
#pragma once

#include "root/fs/cgroup.h"

enum service_jail {
    WATCHDOG_JAIL, /* may also signal any process, and set its oom_score_adj */
    METER_JAIL,    /* also shows the registry, the reserve, the guests' sockets and SHORTAGE_DIR */
};

/* Returns a pidfd for the parent. The caller has set SECBIT_NO_SETUID_FIXUP. */
int service_enter_jail(enum service_jail jail, const struct cgroups *cgroups, struct error *err);
