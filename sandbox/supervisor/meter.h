/*
 * The disk limit, and the free space that is reserved for the host.
 *
 * For sandboxes with a quota (quota.h) the meter only shares out the spare space, again and again.
 *
 * For the others it watches the free space of the state folder's file system, and measures a
 * sandbox when enough has been written there to take it past its ceiling. That is its limit, or,
 * while less than the reserve is free, little more than it held when that began. A sandbox found
 * above its ceiling is told so; if it still grows, its workload is killed.
 */
#pragma once

#include "sandbox/supervisor/cgroup.h"

/*
 * Puts a running sandbox under the meter, or changes its limit; a quota is in force on return.
 * That and withdrawing both outlast the meter's process.
 */
int meter_enrol(const struct supervisor_request *request, struct error *err);
void meter_withdraw(const char *sandbox);

_Noreturn void meter_run(const struct cgroups *cgroups);
