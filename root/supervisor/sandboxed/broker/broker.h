/*
 * The broker keeps set-id modes and file capabilities off the host's folders, and off those alone.
 *
 * Seccomp sees no paths, so it passes each call that could set one to this process (host_rules.h).
 * The broker opens the file, looks at the mount of that descriptor, and makes the call itself, on
 * that descriptor and with the caller's rights. It never lets a call go on, since the sandbox could
 * change the arguments meanwhile.
 *
 * It has the sandbox's ids and mounts and is in the guest's cgroup, but is outside its PID
 * namespace, so nothing there can signal or trace it. If it dies, those calls fail with ENOSYS.
 */
#pragma once

#include "lib/error.h"

/* Its descriptors: a pidfd for the guest, the listener of the guest's filter, and the host's /proc.
 */
enum { BROKER_GUEST_FD = 3, BROKER_LISTENER_FD, BROKER_PROC_FD };

/* Both run in /proc/self/fd, once the process has joined a sandbox whose mounts are final. */
int broker_prepare(struct error *err);
/* Returns when the guest has ended. */
void broker_serve(void);
