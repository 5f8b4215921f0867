/* Telling a caller which of the sandbox's limits got in the way. */
#pragma once

#include "sandbox/guest/task.h"

/* How often each limit has struck. */
struct strikes {
    int64_t memory, pids, disk;
};

/* The strikes that some caller has already been told of. */
struct strikes limits_reported(void);
/* Adds a sentence to the message of `result` for each limit that has struck since `before`. */
void limits_explain(const struct task *task, struct strikes before, json_t *result);

/* What the supervisor's meter has found. A sandbox with a quota is never `full` by its word. */
struct disk_report {
    int64_t limit;
    bool full, killed;
    bool server; /* it is the server's disk that is full, and not the sandbox's limit */
};
void limits_set_disk(struct disk_report report);
/* The largest file that a program started now may write. */
int64_t limits_file_size(const struct task *task);
/* Whether the guest itself may grow a file to `size` bytes. */
int limits_check_write(const struct task *task, int64_t size, struct error *err);
/* Says which limit made a write to the sandbox's files fail with ENOSPC or EDQUOT. */
int limits_no_room(struct error *err);
