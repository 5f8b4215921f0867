/*
 * A job is one run of a command with its output, whether a caller waits for it or not. One thread
 * follows it; others may read it under its mutex.
 */
#pragma once

#include <stdatomic.h>

#include "guest/limits.h"
#include "guest/process.h"
#include "guest/scratch.h"
#include "guest/spool.h"
#include "handlers/shell/guest/retention.h"
#include "lib/text.h"
#include "lib/thread.h"

#define JOB_SPOOL_SIZE (16 * MIB)
/* For the likes of `cmd > >(tee log)`, whose last output comes just after the command's end. */
#define LATE_OUTPUT_MS 25

enum job_stream { JOB_STDOUT, JOB_STDERR, JOB_STREAMS };

struct job;

/* What runs the command: a process of the job's own, or a session. */
struct runner {
    /* Called once, when the job's `done` has become readable. */
    struct ending (*collect)(struct job *job);
    /* Called again and again, while output is still read, until `done` becomes readable. */
    void (*stop)(struct job *job, int attempt);
};

struct job {
    atomic_int references;
    atomic_bool visible; /* the table shows it once it has started */

    /* Fixed once it has started. */
    char id[NAME_MAX_SIZE + 1]; /* empty until it is in the table */
    bool background, from_bus;
    char *command;
    pid_t pid;
    struct timestamp started;
    int64_t began;
    struct limit_hits hits_before;
    const struct runner *runner;
    void *context; /* the runner's */
    struct process process;
    int stop_request; /* an eventfd that stops a background job */

    /* Only the thread that follows the job uses these. */
    int done; /* borrowed */
    int pipes[JOB_STREAMS];
    struct scratch scratch; /* removed at the end, once its "outputs" have been read */
    struct spool streams[JOB_STREAMS];
    bool following_streams, stopping;

    struct retained_output retained;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct spool output; /* both streams */
    int input;
    bool ended, killed;
    struct ending ending;
    struct timestamp ended_at;
    int64_t ended_ms;
    json_t *extras; /* for the result: "outputs" and "message" */
    size_t extras_size;
};

struct job *job_new(const char *command);
struct job *job_hold(struct job *job);
void job_drop(struct job **job);
#define owned_job owned_by(job_drop)

/* For a program's `author`, with the start of its command. `id` may be NULL. */
json_t *job_author(const char *kind, const char *id, const char *command);

/*
 * Runs `program` as the job's own process, with pipes for its output and, in the background, for
 * its input.
 */
int job_spawn(struct job *job, const struct task *task, struct program program, struct error *err);
/* The same for an array of words, with the call's "stdin", "workDir" and "env". */
int job_spawn_as_asked(struct job *job, const struct task *task, const json_t *words,
                       struct error *err);

/* From any thread. */
void job_mark_killed(struct job *job);
void job_request_stop(struct job *job);

/* Adds id, pid, command, status, exitCode and the times. Takes the job's mutex. */
void job_describe(struct job *job, json_t *into);
