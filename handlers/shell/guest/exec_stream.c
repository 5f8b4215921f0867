/* A command whose streams go over a WebSocket as raw bytes, for `hutch exec`. */
#include <sys/ioctl.h>

#include "guest/tickets.h"
#include "guest/websocket.h"
#include "handlers/shell/guest/command_line.h"
#include "handlers/shell/guest/job_follow.h"
#include "lib/hangups.h"

#define PIECE_SIZE (64 * KIB)

guest_handler shell_pipe;

struct exec_stream {
    struct websocket websocket;
    struct process process;
    int fds[3]; /* our ends of its 0, 1 and 2 */
    bool ended;
};

static void exec_free(struct exec_stream *exec)
{
    websocket_free(&exec->websocket);
    process_end(&exec->process);
    for (int fd = 0; fd < 3; fd++)
        drop_fd(&exec->fds[fd]);
}

static int start(struct exec_stream *exec, const struct task *task, struct error *err)
{
    owned_fd int input = pipe_open(&exec->fds[STDIN_FILENO], O_WRONLY);
    owned_fd int output = pipe_open(&exec->fds[STDOUT_FILENO], O_RDONLY);
    owned_fd int errors = pipe_open(&exec->fds[STDERR_FILENO], O_RDONLY);
    if (input < 0 || output < 0 || errors < 0)
        return error_set(err, EAGAIN, "too many commands are running at once (%m)");

    const char *command = json_get_text(task->arguments, "command");
    json_auto_t *words = command_arguments(command, err);
    if (!words)
        return error_result(err);

    /* Not a job, since a plain undo passes over what a job appends to a file. */
    json_auto_t *author = job_author("terminal", NULL, command);
    owned_mem char **argv = json_string_vector(words);
    const struct program program = {
        .argv = (const char *const *)argv,
        .dir = json_get_text(task->arguments, "workDir"),
        .env = json_object_get(task->arguments, "env"),
        .input = input,
        .output = output,
        .errors = errors,
        .urgent = true,
        .author = author,
    };
    return process_start(task, &program, &exec->process, err);
}

/* A message's first byte says which stream it is from. Returns how many bytes came. */
static int take_output(struct exec_stream *exec, int stream)
{
    char piece[PIECE_SIZE];
    ssize_t count = read(exec->fds[stream], piece + 1, sizeof(piece) - 1);
    piece[0] = (char)stream;
    if (count > 0)
        frame_add(&exec->websocket.outgoing, FRAME_DATA, piece, (size_t)count + 1);
    else if (count == 0)
        drop_fd(&exec->fds[stream]);
    return count > 0 ? (int)count : 0;
}

/* False when the caller has gone. */
static bool poll_once(struct exec_stream *exec, int64_t deadline)
{
    struct websocket *websocket = &exec->websocket;
    bool has_room = websocket->outgoing.size == 0;
    struct pollfd watched[] = {
        { .fd = websocket->incoming.size ? exec->fds[STDIN_FILENO] : -1, .events = POLLOUT },
        { .fd = has_room ? exec->fds[STDOUT_FILENO] : -1, .events = POLLIN },
        { .fd = has_room ? exec->fds[STDERR_FILENO] : -1, .events = POLLIN },
        { .fd = exec->ended ? -1 : exec->process.channel, .events = POLLIN },
        websocket_watch(websocket),
    };
    poll_with_hangups(watched, COUNT_OF(watched), deadline_timeout(deadline));

    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        if (watched[stream].revents)
            take_output(exec, stream);
    }
    exec->ended |= watched[3].revents != 0;

    json_auto_t *control = NULL;
    bool present = websocket_serve(websocket, watched[4].revents, &control);
    websocket_feed(websocket, exec->fds[STDIN_FILENO]);
    if (text_equal(json_get_text(control, "type"), "eof"))
        drop_fd(&exec->fds[STDIN_FILENO]);
    return present;
}

/* Takes all that was written before the end, however long a surviving child goes on writing. */
static void drain(struct exec_stream *exec)
{
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        int waiting = 0;
        ioctl(exec->fds[stream], FIONREAD, &waiting);
        for (int count = 1; waiting > 0 && count > 0; waiting -= count)
            count = take_output(exec, stream);
    }

    int64_t deadline = clock_ms() + LATE_OUTPUT_MS;
    while ((exec->fds[STDOUT_FILENO] >= 0 || exec->fds[STDERR_FILENO] >= 0) &&
           clock_ms() < deadline && poll_once(exec, deadline))
        continue;
    job_discard_output(exec->fds + STDOUT_FILENO);
}

static int serve_pipe(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    owned_by(
        exec_free) struct exec_stream exec = { { .peer = task->peer }, NO_PROCESS, { -1, -1, -1 } };
    struct limit_hits hits_before = limits_reported();
    if (start(&exec, task, err) < 0)
        return error_result(err);

    while (!exec.ended) {
        if (!poll_once(&exec, NO_DEADLINE))
            return error_set(err, ECANCELED, "cancelled");
    }
    drain(&exec);

    json_t *exit =
        json_pack("{ss si}", "type", "exit", "exitCode", process_collect(&exec.process).exit_code);
    process_close(&exec.process);
    limits_explain(task, hits_before, exit);
    websocket_add_control(&exec.websocket, exit);
    websocket_flush(&exec.websocket, NO_DEADLINE);
    return 0;
}

int shell_pipe(struct task *task, json_t *result, struct error *err)
{
    return ticket_issue(task, serve_pipe, result, err);
}
