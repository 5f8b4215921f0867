/*
 * The disk limit, on file systems without quotas.
 *
 * The meter watches the free space of the state folder's file system, and measures a sandbox when
 * enough has been written there to take it past its limit. A sandbox found over the limit is told
 * so; if it still grows, its workload is killed.
 */
#pragma once

#include "sandbox/supervisor/cgroup.h"

/* Puts a running sandbox under the meter, or takes it away. Both outlast the meter's process. */
int meter_enrol(const struct supervisor_request *request, struct error *err);
void meter_withdraw(const char *sandbox);

_Noreturn void meter_run(const struct cgroups *cgroups);
