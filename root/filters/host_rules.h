/* What the seccomp filter adds for a sandbox that has a folder of the host. */
#pragma once

#include "lib/seccomp.h"

/* Refuses the ioctls of file systems, which an overlay stops and a bind does not. */
syscall_rules rules_host_readable;
/*
 * Passes calls that could set a set-id mode or a file capability to the broker (broker.h):
 * `nosuid` holds inside the sandbox, but not on the host.
 */
syscall_rules rules_host_writable;
