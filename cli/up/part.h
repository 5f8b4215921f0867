/* One process of the server, which `hutch up` starts, restarts and stops. */
#pragma once

#include <sys/types.h>

#include "lib/json.h"

#define PART_SOCKETS 2

struct part {
    char name[16];
    int program; /* held open, so that a restart runs the same version wherever its file is */
    json_t *argv, *env; /* arrays of strings */
    uid_t uid;
    gid_t gid;
    bool offline;              /* it gets a network namespace with nothing in it */
    int sockets[PART_SOCKETS]; /* become descriptors 3 and 4, where above 0 */

    pid_t pid; /* 0 while it is not running */
    int64_t started;
};

void part_free(struct part *part);

/* Starts it in a session of its own, and writes run/<name>.pid. It does not outlive us. */
int part_start(struct part *part, struct error *err);
/* Runs it to its end. On failure the error is what it wrote. */
int part_run(struct part *part, struct error *err);

/* After its process has been reaped: kills what that left in its process group. */
void part_ended(struct part *part);
/* Asks it to end, waits, and at last kills it. */
void part_stop(struct part *part);
