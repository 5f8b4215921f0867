#pragma once

#include "root/supervisor/context.h"

/*
 * Builds the sandbox and runs its guest. Returns once the guest runs with every part of the
 * isolation in place; after a failure the caller removes the cgroups, which is all that is left.
 * Moves the calling process into a mount namespace of its own, so that process should exit soon.
 * `listener` becomes the guest's socket. The files of a `throwaway` sandbox are never synced.
 */
int launch_guest(const struct context *context, int listener, bool throwaway, struct error *err);

/* For `struct host`, because making and dropping a /proc would slow each start. Sets errno. */
int launch_open_proc(void);

/* The request's limits, as the host's cgroups should have them. */
struct sandbox_limits launch_host_limits(const struct supervisor_request *request);
