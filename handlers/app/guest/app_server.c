#include "handlers/app/guest/app_server.h"

#include <signal.h>

#include "handlers/app/guest/app_socket.h"
#include "lib/embed.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/errors.h"

EMBED(prelude_script, "handlers/app/guest/launch/prelude.sh");

#define START_SECONDS 40
#define PROBE_MS 25
#define OUTPUT_TAIL_SIZE 400
#define NOT_INSTALLED 127
/* After so many failures in a row, each this soon after its start, the next waits for the pause. */
#define SHORT_LIFE_MS 30000
#define SHORT_LIVES_ALLOWED 3
#define PAUSE_MS 10000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* False once there is no more to read for now. */
static bool keep_output(struct app_server *server)
{
    char bytes[4 * KIB];
    ssize_t count = read(server->output, bytes, sizeof(bytes));
    if (count == 0)
        drop_fd(&server->output);
    if (count <= 0)
        return false;

    hold_mutex(&mutex);
    struct buffer *tail = &server->output_tail;
    buffer_add(tail, bytes, (size_t)count);
    if (tail->size > OUTPUT_TAIL_SIZE)
        buffer_drop_front(tail, tail->size - OUTPUT_TAIL_SIZE);
    return true;
}

static void record_end(struct app_server *server, struct ending ending)
{
    hold_mutex(&mutex);
    server->ending = ending;
    server->ended = clock_ms();

    bool failed = ending.exit_code != 0 || server->state != SERVER_UP;
    bool was_short = server->ended - server->started < SHORT_LIFE_MS;
    bool counts = failed && was_short && ending.exit_code != NOT_INSTALLED;
    server->short_lives = counts ? server->short_lives + 1 : 0;

    server->state = SERVER_DOWN;
    process_close(&server->process);
    drop_fd(&server->output);
    pthread_cond_broadcast(&changed);
}

static void *watch(void *argument)
{
    struct app_server *server = argument;
    struct pollfd watched[] = { { .fd = server->process.channel, .events = POLLIN },
                                { .fd = server->output, .events = POLLIN } };
    while (!watched[0].revents) {
        poll(watched, COUNT_OF(watched), -1);
        if (watched[1].revents)
            keep_output(server);
        watched[1].fd = server->output;
    }

    /* What it leaves behind, such as kernels and terminals, could never be reached again. */
    struct ending ending = process_collect(&server->process);
    process_kill(&server->process);
    for (int64_t deadline = deadline_in(1); keep_output(server) && clock_ms() < deadline;)
        continue;
    record_end(server, ending);
    return NULL;
}

static int report_missing(const struct app_server *server, struct error *err)
{
    return error_set(err, ERROR_CANNOT_RUN, "this sandbox has no %s; %s", server->name,
                     server->remedy);
}

static int start(const struct task *task, struct app_server *server, struct error *err)
{
    owned_fd int ours = -1;
    owned_fd int theirs = pipe_open(&ours, O_RDONLY);
    if (theirs < 0)
        return error_errno(err, "make a pipe");

    owned_mem char *script = xformat("%s%s", prelude_script, server->script);
    const char *argv[] = {
        "/bin/sh", "-c", script, server->name, server->socket, server->extra, NULL,
    };
    json_auto_t *author =
        server->is_editor ? json_pack("{ss ss}", "author", "editor", "detail", server->name) : NULL;
    const struct program program = {
        .argv = argv,
        .dir = "/",
        .output = theirs,
        .errors = theirs,
        .lasting = true,
        .author = author,
    };
    server->hits_before = limits_reported();
    if (process_start(task, &program, &server->process, err) < 0)
        return err->code == ERROR_CANNOT_RUN ? report_missing(server, err)
                                             : error_prefix(err, "%s did not start", server->name);

    server->output = take_fd(&ours);
    if (thread_start(watch, server, err) < 0) {
        process_end(&server->process);
        drop_fd(&server->output);
        return error_result(err);
    }
    buffer_free(&server->output_tail);
    server->started = clock_ms();
    server->state = SERVER_STARTING;
    return 0;
}

static int report_failure(const struct task *task, const struct app_server *server,
                          const char *what, struct error *err)
{
    owned_buffer struct buffer tail = { 0 };
    utf8_add_lossy(&tail, buffer_text(&server->output_tail), server->output_tail.size);
    while (tail.size > 0 && tail.data[tail.size - 1] == '\n')
        buffer_truncate(&tail, tail.size - 1);

    json_auto_t *limits = json_object();
    limits_explain(task, server->hits_before, limits);
    int code = json_get_text(limits, "message") ? ERROR_LIMIT_REACHED : ERROR_CANNOT_RUN;
    json_add_message(limits, "Its last words: %s", tail.size ? tail.data : "(none)");
    return error_set(err, code, "%s %s. %s", server->name, what, json_get_text(limits, "message"));
}

static int report_end(const struct task *task, const struct app_server *server, struct error *err)
{
    if (server->ending.exit_code == NOT_INSTALLED && server->output_tail.size == 0)
        return report_missing(server, err);
    owned_mem char *what = xformat("ended as it started, with status %d", server->ending.exit_code);
    return report_failure(task, server, what, err);
}

static int check_pause(const struct task *task, const struct app_server *server, struct error *err)
{
    int64_t left = server->ended + PAUSE_MS - clock_ms();
    if (server->short_lives < SHORT_LIVES_ALLOWED || left <= 0)
        return 0;
    owned_mem char *what = xformat("keeps ending; try again in %d s", (int)(left / 1000 + 1));
    return report_failure(task, server, what, err);
}

static bool answers(const struct task *task, const struct app_server *server, int64_t deadline)
{
    if (!server->probe)
        return app_socket_listens(server->socket);

    struct error ignored;
    const struct app_request request = { server->socket, server->probe, NULL, deadline };
    return app_request_send(task, &request, NULL, &ignored) == 200;
}

static void probe(const struct task *task, struct app_server *server, int64_t deadline)
{
    int64_t started = server->started;
    pthread_mutex_unlock(&mutex);
    bool ready = answers(task, server, deadline);
    pthread_mutex_lock(&mutex);

    if (server->state != SERVER_STARTING || server->started != started)
        return;
    if (ready)
        server->state = SERVER_UP;
    else
        task_wait(task, &changed, &mutex, clock_ms() + PROBE_MS);
}

/* A slow server is left running, since a restart in a busy sandbox would be just as slow. */
static int await_start(const struct task *task, struct app_server *server, struct error *err)
{
    for (int64_t deadline = deadline_in(START_SECONDS); server->state == SERVER_STARTING;) {
        if (task_cancelled(task))
            return error_set(err, ECANCELED, "cancelled");
        if (clock_ms() >= deadline)
            return report_failure(task, server, "is still starting; try again", err);
        probe(task, server, deadline);
    }
    return server->state == SERVER_UP ? 0 : report_end(task, server, err);
}

/* A server that is dying, or whose socket was deleted, must make room for a new one. */
static void end_if_not_listening(const struct task *task, struct app_server *server)
{
    if (app_socket_listens(server->socket))
        return;

    int64_t started = server->started, deadline = deadline_in(START_SECONDS);
    process_signal(&server->process, SIGKILL);
    while (server->state == SERVER_UP && server->started == started &&
           task_wait(task, &changed, &mutex, deadline))
        continue;
}

int app_server_ensure(const struct task *task, struct app_server *server, struct error *err)
{
    hold_mutex(&mutex);
    if (server->state == SERVER_UP)
        end_if_not_listening(task, server);
    if (server->state == SERVER_DOWN &&
        (check_pause(task, server, err) < 0 || start(task, server, err) < 0))
        return error_result(err);
    return await_start(task, server, err);
}
