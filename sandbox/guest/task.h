/* One call, as a guest handler sees it. Each task has a thread and a connection of its own. */
#pragma once

#include "handlers/operation.h"
#include "lib/frame.h"

struct task {
    int peer;
    const json_t *arguments; /* converted by the worker */
    const json_t *sandbox;   /* env, and the limits memory, pids and disk */
    size_t budget;           /* how many bytes of output the caller wants in one result */
    size_t reserved;
};

/* Serves the connection on a new thread, and closes it. */
void task_start(int peer);

/* Whether the caller has gone, which cancels the task. POLLRDHUP on `peer` says the same. */
bool task_cancelled(const struct task *task);

/*
 * Call before holding about `size` bytes. Waits while other tasks hold too much, so that any
 * number of calls fits in the guest's memory. The bytes count until the reply has been sent.
 */
void task_reserve(struct task *task, size_t size);

/* Sends {`kind`: `body`} ahead of the result. */
int task_send(struct task *task, const char *kind, const json_t *body, struct error *err);
int task_send_data(struct task *task, const void *bytes, size_t size, struct error *err);
/* The next piece of an upload. Returns its size, which is 0 at the end; a cut one is an error. */
ssize_t task_receive_data(struct task *task, struct frame *piece, struct error *err);
