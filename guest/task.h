/* One call, as a guest handler sees it. Each task has a thread and a connection of its own. */
#pragma once

#include <pthread.h>

#include "proto/frame.h"
#include "proto/guest_settings.h"
#include "proto/history.h"
#include "proto/operation.h"

struct task {
    int peer;
    json_t *arguments; /* converted */
    struct guest_settings settings;
    size_t budget; /* how many bytes of output the caller wants in one result */
    bool from_bus; /* a program of the sandbox asked, and not the host */
    size_t reserved;
    enum history_request history;
    json_t *changes; /* for the reply, once the handler has run */
};

/* Whether the caller has gone, which cancels the task. POLLRDHUP on `peer` says the same. */
bool task_cancelled(const struct task *task);

/* Each of these four gives up at the deadline, or when the task is cancelled. */

bool task_await(const struct task *task, int fd, short events, int64_t deadline);
/* Waits briefly on `changed`, with `mutex` held, so call it in a loop. False on giving up. */
bool task_wait(const struct task *task, pthread_cond_t *changed, pthread_mutex_t *mutex,
               int64_t deadline);
/* Writes to a descriptor that does not block, and returns how much it took. */
size_t task_write(const struct task *task, int fd, const void *bytes, size_t size,
                  int64_t deadline);
/* Reads until `into` holds `limit` bytes. True if the input ended first. */
bool task_read_all(const struct task *task, int fd, size_t limit, int64_t deadline,
                   struct buffer *into);

/*
 * Call before holding about `size` bytes. Waits while other tasks hold too much, so that any
 * number of calls fits in the guest's memory. The bytes count until the reply has been sent.
 */
void task_reserve(struct task *task, size_t size);
/* Gives back what task_reserve() took. */
void task_unreserve(struct task *task);

/* Sends {`kind`: `body`} ahead of the result. */
int task_send(struct task *task, const char *kind, const json_t *body, struct error *err);
int task_send_data(struct task *task, const void *bytes, size_t size, struct error *err);
/* The next piece of an upload. Returns its size, which is 0 at the end; a cut one is an error. */
ssize_t task_receive_data(struct task *task, struct frame *piece, struct error *err);
