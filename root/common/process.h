/* One process of a service, which root starts and stops. */
#pragma once

#include "root/common/plan.h"
#include "root/common/service_spec.h"

/* Both run it in a session of its own, with the settings of `plan`. It does not outlive us. */
pid_t process_launch(const struct service_spec *spec, const struct plan *plan, struct error *err);
/* Waits for its end. What it wrote goes to the log, or after a failure is the error. */
int process_run(const struct service_spec *spec, const struct plan *plan, struct error *err);

/* After it has been reaped: kills the rest of its group, and frees its shares. */
void process_ended(pid_t pid);
/* Asks it to end, waits, and at last kills it. */
void process_stop(pid_t pid);
