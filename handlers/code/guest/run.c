/* Code without a session: the interpreter itself, on files that go when it ends. */
#include "handlers/shell/guest/job.h"
#include "lib/embed.h"

EMBED(node_run, "handlers/code/guest/drivers/run.cjs");

guest_handler code_run;

static int start_script(struct job *job, const struct task *task, const char *interpreter,
                        const char *name, const json_t *env, struct error *err)
{
    owned_mem char *code = text_as_unix(json_get_text(task->arguments, "code"));
    if (scratch_write(&job->scratch, name, code, strlen(code), err) < 0)
        return error_result(err);

    owned_mem char *script = scratch_path(&job->scratch, name);
    const char *argv[] = { interpreter, script, NULL };
    return job_spawn(job, task, (struct program){ .argv = argv, .env = env, .input = -1 }, err);
}

static int start_python(struct job *job, const struct task *task, struct error *err)
{
    /* The script is not in the workspace, but should import from there as if it were. */
    const char *path = json_get_text(json_object_get(task->sandbox, "env"), "PYTHONPATH");
    json_auto_t *env = json_pack("{ss++}", "PYTHONPATH", WORKSPACE, path ? ":" : "", path ?: "");
    return start_script(job, task, "python3", "main.py", env, err);
}

static int start_node(struct job *job, const struct task *task, struct error *err)
{
    const char *code = json_get_text(task->arguments, "code");
    if (scratch_write(&job->scratch, "main.js", code, strlen(code), err) < 0 ||
        scratch_write(&job->scratch, "run.cjs", node_run, strlen(node_run), err) < 0)
        return error_result(err);

    owned_mem char *driver = scratch_path(&job->scratch, "run.cjs");
    owned_mem char *script = scratch_path(&job->scratch, "main.js");
    const char *argv[] = { "node", driver, script, NULL };
    return job_spawn(job, task, (struct program){ .argv = argv, .input = -1 }, err);
}

static int start_code(struct job *job, const struct task *task, struct error *err)
{
    const char *language = json_get_text(task->arguments, "language");
    if (scratch_create(&job->scratch, err) < 0)
        return error_result(err);

    if (text_equal(language, "python"))
        return start_python(job, task, err);
    if (text_equal(language, "nodejs"))
        return start_node(job, task, err);
    return start_script(job, task, "/bin/bash", "main.sh", NULL, err);
}

int code_run(struct task *task, json_t *result, struct error *err)
{
    owned_job struct job *job = job_new(json_get_text(task->arguments, "code"));
    json_object_set_new(job->extras, "outputs", json_array());
    if (start_code(job, task, err) < 0)
        return error_result(err);
    return job_await(job, task, result, err);
}
