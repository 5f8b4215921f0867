#include "root/supervisor/confined/meter/monitor_call.h"

#include "lib/io.h"
#include "lib/log.h"
#include "lib/send_fd.h"
#include "lib/socket.h"

/* How soon an abandoned walk ends. */
#define CHECK_MS 10

static int monitor = -1;

void monitor_connect(int socket)
{
    monitor = socket;
}

/* `hutch up` starts both again, and the next meter thaws what this one has frozen. */
static _Noreturn void give_up(void)
{
    log_error("the meter cannot reach its monitor");
    _exit(EXIT_FAILURE);
}

/* Returns the socket on which the reply will come. */
static int send_request(struct monitor_request request, const char *subtree)
{
    snprintf(request.subtree, sizeof(request.subtree), "%s", subtree ?: "");
    owned_fd int ours = -1, theirs = -1;
    if (socket_pair(SOCK_SEQPACKET, &ours, &theirs, &(struct error){ 0 }) < 0 ||
        send(ours, &request, sizeof(request), MSG_NOSIGNAL) < 0 || send_fd(monitor, theirs) < 0)
        give_up();
    return take_fd(&ours);
}

static struct monitor_reply receive_reply(int call)
{
    struct monitor_reply reply;
    if (TEMP_FAILURE_RETRY(recv(call, &reply, sizeof(reply), 0)) != sizeof(reply))
        give_up();
    return reply;
}

struct monitor_reply monitor_ask(enum monitor_op op, const char *subtree)
{
    owned_fd int call = send_request((struct monitor_request){ op }, subtree);
    return receive_reply(call);
}

int monitor_open_mount(const char *subtree, int mount, struct error *err)
{
    owned_fd int call =
        send_request((struct monitor_request){ MONITOR_OPEN_MOUNT, .mount = mount }, subtree);
    *err = receive_reply(call).error;
    if (err->code)
        return error_result(err);
    int folder = receive_fd(call);
    return folder < 0 ? error_errno(err, "receive it") : folder;
}

struct monitor_reply monitor_measure(const struct subject *sandbox, int mount, int folder)
{
    struct stat info = { 0 };
    if (folder >= 0)
        fstat(folder, &info);
    const struct monitor_request request = { MONITOR_MEASURE, .mount = mount,
                                             .inode = info.st_ino };

    owned_fd int call = send_request(request, sandbox->subtree);
    while (!wait_for(call, POLLIN, clock_ms() + CHECK_MS)) {
        if (sandbox->abandoned)
            return (struct monitor_reply){ 0 };
    }
    return receive_reply(call);
}
