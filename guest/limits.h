/* Tells a caller which limit got in the way: the sandbox's, its tenant's or the server's. */
#pragma once

#include "guest/task.h"
#include "proto/cgroup_notes.h"

/* How often each limit has been hit. */
struct limit_hits {
    int64_t memory, pids, disk;
    bool disk_was_full;
    uint32_t shared[SHARED_LIMIT_COUNT];
};

/* The hits that some caller has already been told of. */
struct limit_hits limits_reported(void);
/* Adds a sentence to the message of `result` for each limit that was hit since `before`. */
void limits_explain(const struct task *task, struct limit_hits before, json_t *result);
/* After a refused fork: whether the cause was the server's limit, and not the sandbox's. */
bool limits_host_lacks_pids(void);
/* Whether the meter holds the commands still, as it does to measure their files. */
bool limits_workload_is_frozen(void);

/* What the supervisor's meter has found. It never reports a sandbox with a quota as `full`. */
struct disk_report {
    int64_t limit;
    bool full, killed;
    bool barred;       /* new commands may write no byte */
    bool server;       /* it is a disk of the host that is full, and not the sandbox's limit */
    bool inodes;       /* that disk lacks inodes, and not space */
    const char *mount; /* the path of the folder that lies on it, or NULL for the state folder's */
};
void limits_set_disk(struct disk_report report);
/* Whether a program started now could write nothing. Waits briefly for a newer report if so. */
bool limits_bar_writes(void);
/* The largest file that such a program may write. Nothing can raise that while it runs. */
int64_t limits_file_size(const struct task *task, bool lasting);
/* Whether the guest itself may grow a file to `size` bytes. */
int limits_check_write(const struct task *task, int64_t size, struct error *err);
/* Says which limit made a write to the sandbox's files fail with ENOSPC or EDQUOT. */
int limits_no_room(struct error *err);
