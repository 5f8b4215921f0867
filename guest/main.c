/*
 * The guest: PID 1 of a sandbox, where every tool runs. It is one static program that needs nothing
 * from the image. The main thread reaps orphans and accepts on the bus. proto/guest.h says what the
 * supervisor hands over.
 *
 * The guest has little more power than the workload, but a link to /proc/self would lend the
 * workload its memory and descriptors. So it opens every name that the workload controls with
 * pathname_open(), which follows no link.
 */
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "guest/bus/connection.h"
#include "guest/egress.h"
#include "guest/events.h"
#include "guest/gvisor.h"
#include "guest/hooks.h"
#include "guest/kernel.h"
#include "guest/listener.h"
#include "guest/mcp/subcommands.h"
#include "guest/process.h"
#include "guest/reapers.h"
#include "guest/spawner.h"
#include "guest/spool.h"
#include "lib/text.h"
#include "proto/draft_name.h"
#include "proto/guest.h"

/* Returns whether any child is left. */
static bool reap(void)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        if (WIFSTOPPED(status))
            reapers_child_stopped(pid);
    }
    return pid == 0;
}

static void stop_sandbox(void)
{
    events_silence();
    guest_hooks.before_stopping();
    reapers_dismiss();
    kill(-1, SIGTERM);
    kill(-1, SIGHUP); /* interactive shells ignore the first */

    for (int64_t deadline = deadline_in(GUEST_TERM_SECONDS); reap() && clock_ms() < deadline;)
        sleep_ms(2);
    guest_hooks.after_stopping();
    _exit(EXIT_SUCCESS);
}

static void take_signal(int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return;

    /* A sender outside our PID namespace has no pid, so a stray `kill 1` stops nothing. */
    if (info.ssi_signo == SIGTERM && info.ssi_code == SI_USER && info.ssi_pid == 0)
        stop_sandbox();
    reap();
}

static void take_connection(void)
{
    int peer = accept4(GUEST_BUS_FD, NULL, NULL, SOCK_CLOEXEC);
    if (peer >= 0)
        connection_start(peer);
    else
        sleep_ms(10); /* out of descriptors: let some calls end */
}

static void serve_forever(void)
{
    /* The kernel drops the other signals that a sandbox sends to its PID 1. */
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    sigset_t blocked = wanted;
    if (kernel.init_gets_signals)
        sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct pollfd watched[] = {
        { .fd = signalfd(-1, &wanted, SFD_CLOEXEC), .events = POLLIN },
        { .fd = GUEST_BUS_FD, .events = POLLIN },
        { .fd = gvisor_report_ready(), .events = POLLIN },
    };
    guest_hooks.before_serving();
    if (watched[0].fd < 0 || listener_start(&(struct error){ 0 }) < 0)
        return;

    for (;;) {
        if (poll(watched, COUNT_OF(watched), -1) <= 0)
            continue;
        if (watched[0].revents)
            take_signal(watched[0].fd);
        if (watched[1].revents)
            take_connection();
        if (watched[2].revents)
            stop_sandbox();
    }
}

/* Makes the folders that tools rely on, which an image may lack. */
static void provide_folders(void)
{
    umask(0);
    mkdir(WORKSPACE, 0755);
    mkdir("/tmp", 01777);
    mkdir("/var", 0755);
    mkdir(DRAFT_NOTES_DIR, 01777);
    mkdir("/root", 0700);
}

static bool boot_gvisor(void)
{
    struct error err;
    if (gvisor_boot(&err) == 0)
        return true;
    fprintf(stderr, "%s\n", err.text);
    return false;
}

int main(int argc, char **argv)
{
    if (argc > 0 && text_equal(basename(argv[0]), GUEST_MCP_COMMAND))
        _exit(mcp_main(argv + 1));
    if (argc > 0 && text_equal(basename(argv[0]), GUEST_VSCODE_COMMAND))
        _exit(vscode_main(argv + 1));
    for (const struct role *role = guest_hooks.roles; role->name; role++) {
        if (argc >= 2 + role->least_arguments && text_equal(argv[1], role->name))
            _exit(role->run(argv + 2));
    }

    int64_t cgroup_count = 0;
    bool boots = argc == 2 && text_equal(argv[1], GUEST_GVISOR_ROLE);
    if (!(boots ? boot_gvisor() : argc >= 2 && parse_count(argv[1], &cgroup_count)) ||
        prctl(PR_SET_DUMPABLE, 0) < 0)
        return EXIT_FAILURE;

    /* An ignored signal would stay ignored in every command. */
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_NAME, GUEST_PROGRAM);

    if (argc > 2)
        return spawner_main((int)cgroup_count, text_equal(argv[2], SPAWNER_OUTSIDE));

    /* Large blocks go straight back to the kernel, so an idle guest is small again. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);

    if (egress_listen() < 0)
        return EXIT_FAILURE;
    if (access("/", W_OK) < 0 || kernel.hidden_read_only_root)
        spool_set_folder("/var/tmp/"); /* then a mount point, which cannot be removed */

    provide_folders();
    umask(022);
    for (int fd = GUEST_LISTEN_FD; fd < GUEST_FIRST_CGROUP_FD; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    process_init((int)cgroup_count);
    serve_forever();
    return EXIT_FAILURE;
}
