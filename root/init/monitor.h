/* Running the manager: root passes it the signals, reaps all that ends, and serves its requests. */
#pragma once

#include "root/init/requests.h"

/* Blocks the signals that `hutch up` acts on, so that they wait for the manager. */
int monitor_take_signals(struct error *err);
/*
 * Returns once the manager has stopped the services. A manager that is killed
 * while the server serves is replaced, and so are the services.
 */
int monitor_run(struct server *server, struct error *err);
