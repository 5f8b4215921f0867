/* A worker's side of sandbox/supervisor/protocol.h. */
#pragma once

#include "fcgi/store/sandboxes.h"
#include "sandbox/supervisor/cgroup.h"

int supervisor_ask(enum supervisor_op op, const struct sandbox *sandbox, struct error *err);
/* The bytes of disk that it holds, or a negative errno. */
int64_t supervisor_measure(const struct sandbox *sandbox, struct error *err);
/* Read from its cgroups, with no request. */
struct cgroup_usage supervisor_usage(const struct sandbox *sandbox);
