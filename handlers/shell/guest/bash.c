/*
 * A lasting bash. It is interactive, though it has no terminal, because only then does it survive
 * an interrupt or a fatal error. It reads our lines from its standard input; `\builtin` keeps the
 * caller's aliases and functions out of them.
 */
#include <signal.h>

#include "handlers/shell/guest/session.h"

/*
 * bash goes on with a script when the child that it waits for is killed. But it runs a trap first,
 * and a SIGINT that arrives then drops the rest. SIGURG does no harm once the trap is gone.
 */
#define ARM "\\builtin trap '\\builtin kill -INT $$' URG"
#define DISARM "\\builtin trap - URG"
/* With errexit left on, any later `grep` that finds nothing would end the shell. */
#define SETTLE "__hutch=$?; \\builtin set +e"

static int start_bash(struct session *session, const struct task *task, struct error *err)
{
    const char *argv[] = {
        "/bin/bash", "--norc", "--noediting", "+o", "history", "+H", "-i", NULL
    };
    if (session_spawn(session, task, (struct program){ .argv = argv }, true, err) < 0)
        return error_result(err);
    session_send(session, "unset HISTFILE; exec 3>&1 >/dev/null 2>&1; echo ready >&3; exec 3>&-\n");
    return 0;
}

static int write_setup(const struct job *job, const struct task *task, struct error *err)
{
    owned_buffer struct buffer script = { 0 };

    const char *dir = json_get_text(task->arguments, "workDir");
    if (dir) {
        buffer_printf(&script, "\\builtin cd -- %s", dir[0] == '/' ? "" : WORKSPACE "/");
        shell_add_quoted(&script, dir);
        buffer_add_text(&script, " &&\n");
    }

    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(task->arguments, "env"), name, value) {
        owned_mem char *setting = xformat("%s=%s", name, json_string_value(value));
        buffer_add_text(&script, "\\builtin export -- ");
        shell_add_quoted(&script, setting);
        buffer_add_text(&script, " &&\n");
    }

    buffer_add_text(&script, "\\builtin true\n");
    return scratch_write(&job->scratch, "setup", script.data, script.size, err);
}

/*
 * On a line of its own, so that it runs even when the line before is dropped. The FIFO is opened
 * both ways, because a second answer finds no reader, and must neither wait nor raise SIGPIPE.
 */
static void ask_for_status(const struct session *session, const struct job *job)
{
    session_send(session,
                 "\n__hutch=${__hutch-$?}; " DISARM "; \\builtin echo $__hutch 1<>%s/status; "
                 "\\builtin unset __hutch\n",
                 job->scratch.path);
}

static int submit_to_bash(struct session *session, struct job *job, const struct task *task,
                          struct error *err)
{
    const json_t *input = json_object_get(task->arguments, "stdin");
    if (write_setup(job, task, err) < 0 ||
        scratch_write(&job->scratch, "stdin", json_string_value(input), json_string_length(input),
                      err) < 0)
        return error_result(err);

    const char *dir = job->scratch.path;
    session_send(session,
                 ARM "; { \\builtin source %s/setup && \\builtin source %s/code; } <%s/stdin "
                     ">%s/stdout 2>%s/stderr; " SETTLE,
                 dir, dir, dir, dir, dir);
    ask_for_status(session, job);
    return 0;
}

static void interrupt_bash(struct session *session, const struct job *job)
{
    kill(session->process.pid, SIGURG);
    ask_for_status(session, job); /* in case it is that line which is dropped */
}

const struct session_kind bash_session = { "bash", "shell", start_bash, submit_to_bash,
                                           interrupt_bash };
