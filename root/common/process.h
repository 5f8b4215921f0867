/* One process of a service, which root starts and stops. */
#pragma once

#include "root/common/plan.h"
#include "root/common/service_spec.h"

/* Both run it in a session of its own, with the settings of `plan`. It does not outlive us. */
pid_t process_launch(const struct service_spec *spec, const struct plan *plan, struct error *err);
/* Waits for its end. What it wrote goes to the log, or after a failure is the error. */
int process_run(const struct service_spec *spec, const struct plan *plan, struct error *err);

/* The rest are about launched processes that have not ended, and do nothing to any other. */
bool process_is_running(pid_t pid);
/* After it has been reaped: kills the rest of its group, and frees its shares. False for others. */
bool process_ended(pid_t pid);
/* Asks it to end, waits, and at last kills it. */
void process_stop(pid_t pid);
/* Stops them all, the latest first. */
void processes_stop(void);
