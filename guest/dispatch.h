/* Reads a call from the host, runs its handler, and replies. */
#pragma once

#include "guest/task.h"

/* Serves the connection, and closes it. */
void task_serve(int peer);

/* Runs the operation's handler under the journal, and adds what the proxy refused meanwhile. */
int task_run(const struct operation *operation, struct task *task, json_t *result,
             struct error *err);

/* For how long no caller has had a task or a stream here. Hutch's own calls do not count. */
int64_t tasks_idle_ms(void);
/* For a stream that outlasts its task: 1 when it opens, and -1 when it closes. */
void tasks_count_caller(int change);
