/* Starting commands. */
#include "handlers/shell/guest/table.h"

/* The kernel takes 128 KiB for one argument. A longer command goes through a file. */
#define ARGUMENT_LIMIT (100 * KIB)

guest_handler shell_exec, shell_background;

static int start_bash(struct job *job, const struct task *task, struct error *err)
{
    owned_mem char *command = text_as_unix(json_get_text(task->arguments, "command"));
    const json_t *given = json_object_get(task->arguments, "stdin");

    owned_fd int input =
        given ? file_of_bytes(json_string_value(given), json_string_length(given), err) : -1;
    if (given && input < 0)
        return input;

    owned_mem char *script = NULL;
    if (strlen(command) > ARGUMENT_LIMIT) {
        if (scratch_create(&job->scratch, err) < 0 ||
            scratch_write(&job->scratch, "command", command, strlen(command), err) < 0)
            return error_result(err);
        script = scratch_path(&job->scratch, "command");
    }

    const char *inline_argv[] = { "/bin/bash", "-c", "--", command, "bash", NULL };
    const char *script_argv[] = { "/bin/bash", script, NULL };
    struct program program = {
        .argv = script ? script_argv : inline_argv,
        .dir = json_get_text(task->arguments, "workDir"),
        .env = json_object_get(task->arguments, "env"),
        .input = input,
    };
    return job_spawn(job, task, program, err);
}

int shell_exec(struct task *task, json_t *result, struct error *err)
{
    owned_job struct job *job = job_new(json_get_text(task->arguments, "command"));
    if (start_bash(job, task, err) < 0)
        return error_result(err);
    return job_await(job, task, result, err);
}

int shell_background(struct task *task, json_t *result, struct error *err)
{
    owned_job struct job *job = job_new(json_get_text(task->arguments, "command"));
    job->background = true;

    if (table_add(job, json_get_text(task->arguments, "id"), "job", err) < 0)
        return error_result(err);
    if (start_bash(job, task, err) < 0) {
        table_remove(job);
        return error_result(err);
    }
    return job_detach(job, result, err);
}
