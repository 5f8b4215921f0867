#include "handlers/shell/guest/job.h"

#include <sys/eventfd.h>

#include "proto/shell_fields.h"

struct job *job_new(const char *command)
{
    struct job *job = xzalloc(sizeof(*job));
    *job = (struct job){
        .references = 1,
        .command =
            xstrndup(command, utf8_whole_prefix(command, strnlen(command, JOB_COMMAND_SHOWN))),
        .started = timestamp_now(),
        .began = clock_ms(),
        .hits_before = limits_reported(),
        .process = NO_PROCESS,
        .stop_request = -1,
        .done = -1,
        .pipes = { -1, -1 },
        .streams = { spool_new(0), spool_new(0) },
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .output = spool_new(JOB_SPOOL_SIZE),
        .input = -1,
        .extras = json_object(),
        .retained = { &job->mutex, &job->output, &job->ended },
    };
    return job;
}

struct job *job_hold(struct job *job)
{
    job->references++;
    return job;
}

void job_drop(struct job **slot)
{
    struct job *job = take_ptr(*slot);
    if (!job || --job->references > 0)
        return;

    retention_forget(&job->retained);
    for (int i = 0; i < JOB_STREAMS; i++) {
        drop_fd(&job->pipes[i]);
        spool_free(&job->streams[i]);
    }
    drop_fd(&job->input);
    drop_fd(&job->stop_request);
    process_close(&job->process);
    scratch_remove(&job->scratch);
    spool_free(&job->output);
    json_decref(job->extras);
    free(job->command);
    free(job);
}

static struct ending collect_process(struct job *job)
{
    struct ending ending = process_collect(&job->process);
    if (!job->background)
        process_release(&job->process);
    return ending;
}

static void stop_process(struct job *job, int attempt)
{
    (void)attempt;
    process_kill(&job->process);
    process_release(&job->process); /* `done` is readable now, even if something would not die */
}

static const struct runner own_process = { collect_process, stop_process };

/* The host could not tell a password in a word that was cut short, so that word is left out. */
json_t *job_author(const char *kind, const char *id, const char *command)
{
    size_t size = strnlen(command, JOB_COMMAND_SHOWN);
    bool may_be_cut = size + 4 > JOB_COMMAND_SHOWN; /* at a whole character */
    while (may_be_cut && size > 0 && !strchr(" \n", command[size - 1]))
        size--;
    return json_pack("{ss ss* ss%}", "author", kind, "id", id, "detail", command, size);
}

int job_spawn(struct job *job, const struct task *task, struct program program, struct error *err)
{
    /* A background job has one pipe for both streams, which keeps their order exact. */
    owned_fd int output = pipe_open(&job->pipes[JOB_STDOUT], O_RDONLY);
    owned_fd int other = job->background ? pipe_open(&job->input, O_WRONLY)
                                         : pipe_open(&job->pipes[JOB_STDERR], O_RDONLY);
    if (output < 0 || other < 0)
        return error_set(err, EAGAIN, "too many commands are running at once (%m)");

    json_auto_t *author = job->background ? job_author("job", job->id, job->command) : NULL;
    program.author = author;
    program.output = output;
    program.errors = job->background ? output : other;
    program.urgent = !job->background;
    if (job->background && !program.input)
        program.input = other;
    if (process_start(task, &program, &job->process, err) < 0)
        return error_result(err);

    job->pid = job->process.pid;
    job->done = job->process.channel;
    job->runner = &own_process;
    return 0;
}

int job_spawn_as_asked(struct job *job, const struct task *task, const json_t *words,
                       struct error *err)
{
    const json_t *given = json_object_get(task->arguments, "stdin");
    owned_fd int input =
        given ? memory_file(json_string_value(given), json_string_length(given), err) : -1;
    if (given && input < 0)
        return input;

    owned_mem char **argv = json_string_vector(words);
    struct program program = {
        .argv = (const char *const *)argv,
        .dir = json_get_text(task->arguments, "workDir"),
        .env = json_object_get(task->arguments, "env"),
        .input = given ? input : 0,
    };
    return job_spawn(job, task, program, err);
}

void job_mark_killed(struct job *job)
{
    hold_mutex(&job->mutex);
    job->killed |= !job->ended;
}

void job_request_stop(struct job *job)
{
    eventfd_write(job->stop_request, 1);
}

void job_describe(struct job *job, json_t *into)
{
    hold_mutex(&job->mutex);
    json_set_text(into, "id", job->id);
    json_set_integer(into, "pid", job->pid);
    json_set_text(into, "command", job->command);
    json_set_text(into, "status", !job->ended ? "running" : job->killed ? "killed" : "exited");
    json_object_set_new(into, "exitCode",
                        job->ended ? json_integer(job->ending.exit_code) : json_null());
    json_set_text(into, "startedAt", job->started.text);
    if (job->ended)
        json_set_text(into, "endedAt", job->ended_at.text);
}
