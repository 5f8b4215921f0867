#include "handlers/shell/guest/job_follow.h"

#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "guest/kernel.h"
#include "guest/limits.h"
#include "handlers/shell/guest/job_output.h"
#include "handlers/shell/guest/job_table.h"
#include "lib/hangups.h"
#include "proto/errors.h"

#define STOP_INTERVAL_MS 100
#define STEP_MS 20
#define CPU_PERIOD_MS 100
#define BUS_THREAD_LIMIT 32

/* A thread outlasts its call for as long as any process holds the job's pipes. */
static atomic_int bus_threads;

/* Returns whether the output now takes more disk. */
static bool add_output(struct job *job, const char *bytes, size_t size)
{
    hold_mutex(&job->mutex);
    int64_t before = spool_on_disk(&job->output);
    if (job->following_streams || job->id[0])
        spool_write(&job->output, bytes, size);
    pthread_cond_broadcast(&job->changed);
    return spool_on_disk(&job->output) > before;
}

/* Returns how many bytes came. */
static size_t read_pipe(struct job *job, enum job_stream stream)
{
    char bytes[64 * KIB];
    ssize_t count = read(job->pipes[stream], bytes, sizeof(bytes));
    if (count == 0)
        drop_fd(&job->pipes[stream]);
    if (count <= 0)
        return 0;

    if (job->following_streams)
        spool_write(&job->streams[stream], bytes, (size_t)count);
    if (add_output(job, bytes, (size_t)count))
        retention_note_growth(&job->retained);
    return (size_t)count;
}

enum wake_cause { WOKE_FOR_OUTPUT, WOKE_AT_DEADLINE, WOKE_DONE, WOKE_CANCELLED };

/* Waits once, and takes what output there is. `done` and `caller` may be -1. */
static enum wake_cause pump(struct job *job, int done, int caller, int64_t deadline)
{
    struct pollfd watched[] = {
        { .fd = job->pipes[JOB_STDOUT], .events = POLLIN },
        { .fd = job->pipes[JOB_STDERR], .events = POLLIN },
        { .fd = done, .events = POLLIN },
        { .fd = caller, .events = job->background ? POLLIN : POLLRDHUP },
    };
    poll_with_hangups(watched, COUNT_OF(watched), deadline_timeout(deadline));

    for (int i = 0; i < JOB_STREAMS; i++) {
        if (watched[i].revents)
            read_pipe(job, i);
    }
    if (watched[2].revents)
        return WOKE_DONE;
    if (watched[3].revents)
        return WOKE_CANCELLED;
    return clock_ms() >= deadline ? WOKE_AT_DEADLINE : WOKE_FOR_OUTPUT;
}

static enum wake_cause pump_until(struct job *job, int caller, int64_t deadline)
{
    enum wake_cause cause;
    do
        cause = pump(job, job->done, caller, deadline);
    while (cause == WOKE_FOR_OUTPUT);
    return cause;
}

/*
 * The same, but time in which the sandbox is frozen does not count. The guest is then frozen too,
 * so it waits in short steps, and counts no step for much longer than it was meant to be.
 */
static enum wake_cause pump_for(struct job *job, int caller, double seconds)
{
    const int64_t longest_step = 2 * STEP_MS + (kernel.shares_cpu_limit ? CPU_PERIOD_MS : 0);
    int64_t left = (int64_t)(seconds * 1000), now = clock_ms();
    do {
        int64_t began = now;
        enum wake_cause cause = pump_until(job, caller, began + MIN(left, STEP_MS));
        if (cause != WOKE_AT_DEADLINE)
            return cause;
        now = clock_ms();
        if (!limits_workload_is_frozen())
            left -= MIN(now - began, longest_step);
    } while (left > 0);
    return WOKE_AT_DEADLINE;
}

static bool has_pipes(const struct job *job)
{
    return job->pipes[JOB_STDOUT] >= 0 || job->pipes[JOB_STDERR] >= 0;
}

/* Takes all that was written before the end, however long a surviving child goes on writing. */
static void drain(struct job *job)
{
    for (int i = 0; i < JOB_STREAMS; i++) {
        int waiting = 0;
        ioctl(job->pipes[i], FIONREAD, &waiting);
        for (size_t count = 1; waiting > 0 && count > 0; waiting -= (int)count)
            count = read_pipe(job, i);
    }

    int64_t deadline = clock_ms() + LATE_OUTPUT_MS;
    while (has_pipes(job) && pump(job, -1, -1, deadline) == WOKE_FOR_OUTPUT)
        continue;
}

static void finish(struct job *job)
{
    struct ending ending = job->runner->collect(job);
    drain(job);

    hold_mutex(&job->mutex);
    job->extras_size = output_load_extras(job);
    scratch_remove(&job->scratch);
    drop_fd(&job->input);
    job->ending = ending;
    job->killed |= ending.signal != 0;
    job->ended_at = timestamp_now();
    job->ended_ms = clock_ms();
    job->ended = true;
    pthread_cond_broadcast(&job->changed);
}

/* A child that outlives the command must be able to go on writing. */
static void *linger(void *held_job)
{
    owned_job struct job *job = held_job;
    while (has_pipes(job))
        pump(job, -1, -1, NO_DEADLINE);
    bus_threads -= job->from_bus;
    return NULL;
}

static int hand_to_thread(struct job *job, void *(*body)(void *), struct error *err)
{
    struct job *held_job = job_hold(job);
    int status = thread_start(body, held_job, err);
    if (status < 0)
        job_drop(&held_job);
    else
        bus_threads += job->from_bus;
    return status;
}

void job_discard_output(int pipes[JOB_STREAMS])
{
    owned_job struct job *job = job_new("");
    struct error ignored;
    job->from_bus = true; /* it may be, and must then count */
    for (int i = 0; i < JOB_STREAMS; i++)
        job->pipes[i] = take_fd(&pipes[i]);
    if (has_pipes(job))
        hand_to_thread(job, linger, &ignored);
}

static void stop(struct job *job)
{
    int attempt = 0;
    job->stopping = true;
    do
        job->runner->stop(job, attempt++);
    while (pump_until(job, -1, clock_ms() + STOP_INTERVAL_MS) != WOKE_DONE);
}

static int await(struct job *job, struct task *task, json_t *result, struct error *err)
{
    double timeout = json_get_number(task->arguments, "timeout");

    job->following_streams = true;
    for (int i = 0; i < JOB_STREAMS; i++)
        job->streams[i] = spool_new(task->budget);

    enum wake_cause cause = pump_for(job, task->peer, timeout);
    if (cause != WOKE_DONE)
        stop(job);
    finish(job);

    if (cause != WOKE_CANCELLED)
        output_report(job, task, cause == WOKE_AT_DEADLINE, result);

    job->following_streams = false;
    for (int i = 0; i < JOB_STREAMS; i++)
        spool_free(&job->streams[i]);
    if (has_pipes(job))
        hand_to_thread(job, linger, err);
    return cause == WOKE_CANCELLED ? error_set(err, ECANCELED, "cancelled") : 0;
}

static void *follow_in_background(void *held_job)
{
    struct job *job = held_job;
    if (pump_until(job, job->stop_request, NO_DEADLINE) != WOKE_DONE)
        stop(job);
    finish(job);
    job_table_job_changed(job);
    return linger(job);
}

static int detach(struct job *job, json_t *result, struct error *err)
{
    job_describe(job, result);
    job_table_job_changed(job);
    if (hand_to_thread(job, follow_in_background, err) == 0)
        return 0;

    stop(job);
    finish(job);
    job_table_job_changed(job);
    return error_result(err);
}

int job_prepare(struct job *job, const struct task *task, struct error *err)
{
    retention_set_disk(task->settings.disk);
    job->from_bus = task->from_bus;
    if (job->from_bus && bus_threads >= BUS_THREAD_LIMIT)
        return error_set(err, ERROR_LIMIT_REACHED,
                         "%d commands from this socket are still running or writing; end some",
                         BUS_THREAD_LIMIT);

    job->background = json_get_flag(task->arguments, "background");
    if (!job->background)
        return 0;

    job->stop_request = eventfd(0, EFD_CLOEXEC);
    return job_table_add(job, json_get_text(task->arguments, "id"), "job", err);
}

int job_follow(struct job *job, struct task *task, json_t *result, struct error *err)
{
    return job->background ? detach(job, result, err) : await(job, task, result, err);
}

int job_run(const char *command, job_starter *start, struct task *task, json_t *result,
            struct error *err)
{
    owned_job struct job *job = job_new(command);
    if (job_prepare(job, task, err) == 0 && start(job, task, err) == 0)
        return job_follow(job, task, result, err);
    job_table_remove(job);
    return error_result(err);
}
