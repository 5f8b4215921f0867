#include "handlers/shell/guest/terminal.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "guest/dispatch.h"
#include "guest/journal/authors.h"
#include "guest/kernel.h"
#include "guest/process_tree.h"
#include "handlers/shell/guest/command_line.h"
#include "lib/hangups.h"
#include "lib/pathname.h"
#include "proto/errors.h"

/* Between this much and twice this much is kept. */
#define SCROLLBACK_SIZE (128 * KIB)
#define LAST_MESSAGE "{\"result\":{}}"

/* Such a kernel does not say who is in the foreground either, so the whole session is told. */
static void stand_in_for_resize_signal(const struct terminal *terminal)
{
    if (kernel.no_resize_signal && terminal->shell)
        process_tree_signal_session(terminal->process.reaper, terminal->shell, SIGWINCH);
}

void terminal_resize(const struct terminal *terminal, const json_t *size)
{
    struct winsize window = { 0 };
    ioctl(terminal->master, TIOCGWINSZ, &window);

    int64_t columns = json_get_integer(size, "cols"), rows = json_get_integer(size, "rows");
    window.ws_col = columns > 0 ? MIN(columns, 1000) : window.ws_col ?: 80;
    window.ws_row = rows > 0 ? MIN(rows, 1000) : window.ws_row ?: 24;
    ioctl(terminal->master, TIOCSWINSZ, &window);
    stand_in_for_resize_signal(terminal);
}

static int open_slave(int master)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    int slave = ioctl(master, TIOCGPTPEER, flags);

    char name[32]; /* gVisor has only that way */
    if (slave < 0 && errno == ENOTTY && ptsname_r(master, name, sizeof(name)) == 0)
        return pathname_open(AT_FDCWD, name, flags, 0);
    return slave;
}

static int start_shell(struct terminal *terminal, const struct task *task, struct error *err)
{
    terminal->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    terminal->master = pathname_open(AT_FDCWD, "/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK, 0);
    owned_fd int slave = unlockpt(terminal->master) < 0 ? -1 : open_slave(terminal->master);
    if (terminal->wakeup < 0 || slave < 0)
        return error_set(err, ERROR_LIMIT_REACHED,
                         "the sandbox has no terminal to spare; close one");
    terminal_resize(terminal, task->arguments);

    const struct shell *shell = shell_require(err);
    if (!shell)
        return error_result(err);

    json_auto_t *author = json_pack("{ss ss}", "author", "terminal", "id", terminal->id);
    const struct program program = {
        .argv = (const char *[]){ shell->path, NULL },
        .dir = json_get_text(task->arguments, "workDir"),
        .env = json_object_get(task->arguments, "env"),
        .input = slave,
        .output = slave,
        .errors = slave,
        .terminal = true,
        .lasting = true,
        .author = author,
    };
    return process_start(task, &program, &terminal->process, err);
}

int terminal_start(const struct task *task, const char *id, struct terminal **started,
                   struct error *err)
{
    struct terminal *terminal = xzalloc(sizeof(*terminal));
    *terminal = (struct terminal){
        .created = timestamp_now(),
        .new_peer = -1,
        .process = NO_PROCESS,
        .websocket.peer = -1,
    };
    snprintf(terminal->id, sizeof(terminal->id), "%s", id);

    if (start_shell(terminal, task, err) < 0) {
        terminal_free(terminal);
        return error_result(err);
    }
    terminal->shell = terminal->process.pid;
    *started = terminal;
    return 0;
}

static void detach(struct terminal *terminal)
{
    drop_fd(&terminal->websocket.peer);
    buffer_free(&terminal->websocket.outgoing);
    if (atomic_exchange(&terminal->attached, false))
        tasks_count_caller(-1);
}

static void attach_new_peer(struct terminal *terminal)
{
    struct websocket *websocket = &terminal->websocket;
    int new_peer = atomic_exchange(&terminal->new_peer, -1);
    if (new_peer < 0)
        return;

    websocket_add_control(websocket, json_pack("{ss}", "type", "replaced"));
    frame_add(&websocket->outgoing, FRAME_MESSAGE, LAST_MESSAGE, strlen(LAST_MESSAGE));
    websocket_flush(websocket, 0);
    detach(terminal);

    websocket->peer = new_peer;
    terminal->attached = true;
    tasks_count_caller(1);
    websocket_add_control(websocket, json_pack("{ss ss}", "type", "ready", "id", terminal->id));
    if (terminal->scrollback.size > 0)
        frame_add(&websocket->outgoing, FRAME_DATA, terminal->scrollback.data,
                  terminal->scrollback.size);

    /* A full-screen program draws itself again. */
    pid_t foreground = tcgetpgrp(terminal->master);
    if (foreground > 1 && foreground != terminal->shell)
        kill(-foreground, SIGWINCH);
    if (terminal->scrollback.size > 0)
        stand_in_for_resize_signal(terminal);
}

static void remember(struct buffer *scrollback, const char *bytes, size_t size)
{
    buffer_add(scrollback, bytes, size);
    if (scrollback->size <= 2 * SCROLLBACK_SIZE)
        return;

    /* From the start of a line where there is one, so that no escape sequence is cut. */
    const char *cut = scrollback->data + scrollback->size - SCROLLBACK_SIZE;
    const char *newline = memchr(cut, '\n', 4 * KIB);
    cut = newline ? newline + 1 : cut + utf8_partial_start(cut, SCROLLBACK_SIZE);
    buffer_drop_front(scrollback, (size_t)(cut - scrollback->data));
}

static ssize_t take_output(struct terminal *terminal)
{
    char bytes[16 * KIB];
    ssize_t count = read(terminal->master, bytes, sizeof(bytes));
    if (count <= 0)
        return count;

    authors_note_activity(terminal->process.reaper);
    remember(&terminal->scrollback, bytes, (size_t)count);
    if (terminal->websocket.peer >= 0)
        frame_add(&terminal->websocket.outgoing, FRAME_DATA, bytes, (size_t)count);
    return count;
}

/* False once the terminal has ended. */
static bool poll_once(struct terminal *terminal)
{
    struct websocket *websocket = &terminal->websocket;
    short wanted =
        (websocket->outgoing.size ? 0 : POLLIN) | (websocket->incoming.size ? POLLOUT : 0);
    struct pollfd watched[] = {
        { .fd = wanted ? terminal->master : -1, .events = wanted },
        websocket_watch(websocket),
        { .fd = terminal->wakeup, .events = POLLIN },
        { .fd = terminal->process.channel, .events = POLLIN },
    };
    poll_with_hangups(watched, COUNT_OF(watched), -1);

    if (watched[0].revents & POLLIN)
        take_output(terminal);
    json_auto_t *control = NULL;
    if (!websocket_serve(websocket, watched[1].revents, &control))
        detach(terminal);
    websocket_feed(websocket, terminal->master);
    if (text_equal(json_get_text(control, "type"), "resize"))
        terminal_resize(terminal, control);

    if (watched[2].revents) {
        eventfd_read(terminal->wakeup, &(eventfd_t){ 0 });
        attach_new_peer(terminal);
    }
    return !watched[3].revents && !(watched[0].revents & POLLHUP) && !terminal->closing;
}

/* Linux counts only the front of what is left. gVisor counts it all. */
static void drain(struct terminal *terminal)
{
    int counted = 0;
    ioctl(terminal->master, FIONREAD, &counted);

    ssize_t count = 1;
    for (int64_t left = counted + (int64_t)MIB; left > 0 && count > 0; left -= count)
        count = take_output(terminal);
}

void terminal_serve(struct terminal *terminal)
{
    const int grace_ms = 1000;

    while (poll_once(terminal))
        continue;

    if (terminal->closing || !wait_for(terminal->process.channel, POLLIN, clock_ms() + grace_ms))
        process_kill(&terminal->process);
    int exit_code = process_collect(&terminal->process).exit_code;
    if (!terminal->closing)
        process_close(&terminal->process); /* what it left with nohup lives on, as after ssh */

    drain(terminal);
    websocket_add_control(&terminal->websocket,
                          json_pack("{ss si}", "type", "exit", "exitCode", exit_code));
}

void terminal_free(struct terminal *terminal)
{
    frame_add(&terminal->websocket.outgoing, FRAME_MESSAGE, LAST_MESSAGE, strlen(LAST_MESSAGE));
    websocket_flush(&terminal->websocket, NO_DEADLINE);
    detach(terminal);
    websocket_free(&terminal->websocket);
    buffer_free(&terminal->scrollback);
    process_end(&terminal->process);

    drop_fd(&(int){ terminal->new_peer });
    drop_fd(&terminal->master);
    drop_fd(&terminal->wakeup);
    free(terminal);
}
