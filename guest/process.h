/* Starts programs under the sandbox's limits, and ends all that they start. See spawner.h. */
#pragma once

#include "guest/task.h"
#include "lib/io.h"
#include "proto/guest.h"

struct program {
    const char *const *argv;     /* argv[0] is looked up in PATH */
    const char *const *fallback; /* runs instead, if the image lacks that program */
    const char *dir;             /* relative to the workspace, which is the default */
    const json_t *env;         /* on top of Hutch's own variables, the image's and the sandbox's */
    int input, output, errors; /* borrowed; 0 gives /dev/null */
    int control;               /* borrowed, and becomes descriptor 3 when above 0 */
    bool terminal;             /* `input` becomes its controlling terminal */
    bool urgent;               /* starts even at the process limit, so that a caller can clean up */
    bool lasting;              /* may outlast a full disk, so that does not limit its files */
    const json_t *author;      /* what history calls it; see guest/journal/authors.h */
};

struct process {
    pid_t pid, reaper;
    int channel;     /* readable once the program has ended */
    int reuse;       /* by which an urgent program's reaper is offered the next command */
    bool over_limit; /* it was started past the limit of processes */
    bool is_author;  /* the journal knows of it */
};

#define NO_PROCESS ((struct process){ .channel = -1, .reuse = -1 })

struct ending {
    int exit_code; /* 128 + the signal, when there was one */
    int signal;
};

/* Each of these three makes a descriptor for a program. All are close-on-exec. */

/* Keeps the O_RDONLY or O_WRONLY end of a new pipe, which does not block, and returns the other. */
int pipe_open(int *kept, int access);
/* Keeps one of a pair of Unix sockets, and returns the other. */
int socket_pair_open(int *kept, int type);
/* A file in memory that holds these bytes. */
int memory_file(const void *bytes, size_t size, struct error *err);

void process_init(int cgroup_count);

/* What the sandbox or its image sets a variable to, or NULL. */
const char *process_variable(const struct task *task, const char *name);

int process_start(const struct task *task, const struct program *program, struct process *process,
                  struct error *err);
/* Blocks until the program has ended. Call it once. */
struct ending process_collect(const struct process *process);

/* Signals the program and each descendant. */
void process_signal(const struct process *process, int signal);
/* Kills the program and each descendant, and waits briefly until all are gone. */
void process_kill(const struct process *process);

/* Lets what the program left behind live on by itself. */
void process_release(struct process *process);
void process_close(struct process *process);
/* Kills, then closes. */
void process_end(struct process *process);
