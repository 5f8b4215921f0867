#include "root/init/monitor.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/socket.h"
#include "proto/services.h"
#include "root/common/process.h"

#define RESTART_MS 500

static int signals;
static struct descriptor terminal;

int monitor_take_signals(struct error *err)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGHUP);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGTERM);
    sigprocmask(SIG_SETMASK, &wanted, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);

    bool under_nohup = signal(SIGHUP, SIG_DFL) == SIG_IGN;
    terminal.fd = under_nohup ? -1 : open("/dev/tty", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals < 0 ? error_errno(err, "take signals") : 0;
}

static void send_event(int events, struct manager_event event)
{
    send(events, &event, sizeof(event), MSG_DONTWAIT);
}

/* Returns the manager's wait status. */
static int serve(struct server *server, pid_t manager, int requests, int events)
{
    for (;;) {
        struct pollfd watched[] = { { signals, POLLIN }, { requests, POLLIN } };
        poll(watched, COUNT_OF(watched), -1);

        struct signalfd_siginfo info;
        while (read(signals, &info, sizeof(info)) > 0) {
            if (info.ssi_signo != SIGCHLD)
                send_event(events, (struct manager_event){ (int)info.ssi_signo, info.ssi_code });
        }
        for (int pid, status; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (!process_ended(pid))
                continue;
            if (pid == manager)
                return status;
            send_event(events, (struct manager_event){ SIGCHLD, status, pid });
        }

        /* A manager that had itself stopped would end unnoticed. */
        struct manager_request request = { 0 };
        struct manager_reply reply = { 0 };
        if (recv(requests, &request, sizeof(request), MSG_DONTWAIT) > 0 && request.pid != manager) {
            reply.result = request_serve(server, &request, &reply);
            send(requests, &reply, sizeof(reply), MSG_DONTWAIT);
        }
    }
}

/* Returns 0, or the wait status of a manager that was killed. */
static int run_manager(struct server *server, struct error *err)
{
    owned_fd int requests = -1, events = -1, their_requests = -1, their_events = -1;
    if (socket_pair(SOCK_SEQPACKET, &requests, &their_requests, err) < 0 ||
        socket_pair(SOCK_SEQPACKET, &events, &their_events, err) < 0)
        return error_result(err);

    static struct descriptor program = { open_own_program, "manager" };
    const struct service_spec manager = {
        "the manager",
        &program,
        CHOICES("hutch-manager"),
        /* Not the id of the jailed services, which could leave by its /proc/PID/root. */
        .uid = MANAGER_UID,
        .gid = MANAGER_UID,
        .drains = true,
        .descriptors = { &(struct descriptor){ .fd = their_requests },
                         &(struct descriptor){ .fd = their_events }, &terminal },
    };
    pid_t pid = process_launch(&manager, &server->plan, err);
    int status = pid < 0 ? pid : serve(server, pid, requests, events);
    if (status <= 0 || WIFSIGNALED(status))
        return status;

    char reason[sizeof(err->text)] = "";
    recv(events, reason, sizeof(reason) - 1, MSG_DONTWAIT);
    return error_set(err, EIO, "%s", *reason ? reason : "the manager failed");
}

int monitor_run(struct server *server, struct error *err)
{
    int status;
    while ((status = run_manager(server, err)) > 0) {
        if (!server->announced || server->withdrawn)
            return error_set(err, EIO, "the manager was killed by signal %d", WTERMSIG(status));
        log_warn("the manager was killed by signal %d, so all services restart", WTERMSIG(status));
        unlink(HOLD_FILE);
        processes_stop();
        sleep_ms(RESTART_MS);
    }
    return status;
}
