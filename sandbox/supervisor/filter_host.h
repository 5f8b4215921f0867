/*
 * What else a sandbox is refused once it has a folder of the host. Seccomp sees no paths, so these
 * rules hold for the sandbox's own files too.
 */
#pragma once

#include "lib/syscalls.h"

/* The ioctls of file systems, which an overlay stops and a bind does not. */
int filter_host_readable(scmp_filter_ctx rules, struct error *err);
/* Set-id modes and file capabilities: `nosuid` holds inside the sandbox, but not on the host. */
int filter_host_writable(scmp_filter_ctx rules, struct error *err);
