/* The meter's side of monitor.h. Safe in any thread. The meter exits if the monitor has gone. */
#pragma once

#include <stdatomic.h>

#include "root/supervisor/monitor.h"

struct subject {
    const struct cgroups *cgroups;
    const char *subtree;
    atomic_bool abandoned; /* another thread may set it, to cut a walk short */
};

/* Takes the socket from monitor_start(). */
void monitor_connect(int socket);

/* For the requests that take no more than a sandbox. `subtree` is NULL for those about none. */
struct monitor_reply monitor_ask(enum monitor_op op, const char *subtree);
/* Returns a descriptor that the caller owns. */
int monitor_open_mount(const char *subtree, int mount, struct error *err);
/* `folder` is what that returned, or -1 with `mount`. An abandoned walk gives all zeros. */
struct monitor_reply monitor_measure(const struct subject *sandbox, int mount, int folder);
