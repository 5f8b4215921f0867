/* The running processes of services, and their pid files. */
#pragma once

#include "root/common/process.h"

/* The caller frees it. `number` counts only for a worker. */
char *child_name(enum service service, unsigned number);
/* Keeps run/<name>.pid, or with 0 removes it. */
void pid_file_set(const char *name, pid_t pid);

pid_t child_start(enum service service, const char *name, const struct plan *plan,
                  struct error *err);
bool child_is_running(pid_t pid);
/* For any process that has been reaped. Returns whether it was a service's. */
bool child_ended(pid_t pid);
void child_stop(pid_t pid);
/* Stops those that are left, the latest first. */
void children_stop(void);
