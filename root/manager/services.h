/* The server's processes: in which order they start, and how they are kept running. */
#pragma once

#include "lib/pids.h"
#include "proto/manager.h"

/*
 * Starts all but nginx. If an earlier manager had, `again` leaves out the tasks. After a failure
 * too, services_stop() must follow.
 */
int services_start(bool again, struct error *err);
/* Starts one process of that kind, or of workers as many as the settings say. */
int services_add(enum service kind, struct error *err);

/* Takes note of a process's end, and logs it. */
void services_ended(pid_t pid, int status);
/* The name of a service that has ever died, or NULL. Redis may do so once. */
const char *services_failed(void);
/* Starts the services that are down. Returns when to call again, or NO_DEADLINE. */
int64_t services_revive(void);

/* The processes of one kind, dismissed ones included. */
struct pids services_pids(enum service kind);
/* Signals those of one kind. Once they end they are forgotten. */
void services_dismiss(enum service kind, int signal);
/* Stops them, and starts them again. Their sockets keep what arrives between. */
void services_restart(enum service kind);
void services_stop(void);
