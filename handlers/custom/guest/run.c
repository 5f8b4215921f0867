/* Runs a custom tool's program. No shell comes between. */
#include "handlers/shell/guest/job.h"

guest_handler guest_run;

static int start_program(struct job *job, const struct task *task, struct error *err)
{
    const char *text = json_get_text(task->arguments, "stdin");
    owned_fd int input = text ? file_of_bytes(text, strlen(text), err) : -1;
    if (text && input < 0)
        return input;

    owned_mem char **argv = json_string_vector(json_object_get(task->arguments, "argv"));
    struct program program = {
        .argv = (const char *const *)argv,
        .dir = json_get_text(task->arguments, "workDir"),
        .env = json_object_get(task->arguments, "env"),
        .input = input,
    };
    return job_spawn(job, task, program, err);
}

int guest_run(struct task *task, json_t *result, struct error *err)
{
    return job_run(json_get_text(task->arguments, "command"), start_program, task, result, err);
}
