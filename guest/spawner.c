#include "guest/spawner.h"

#include <limits.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "proto/frame.h"
#include "proto/guest.h"

#define LAST_FD INT_MAX /* gVisor takes no more */

struct request {
    int channel, reuse;
    int fds[SPAWNER_MAX_FDS - 2];
    int fd_count;
    int cgroup_count; /* how many cgroups the command must join itself */
    bool over_limit;
};

struct command {
    char **argv;
    bool terminal;
    rlim_t file_size;
    rlim_t processes; /* 0 where a cgroup counts them */
};

static void report(int channel, enum report_kind kind, int value)
{
    struct report message = { .kind = kind, .value = value, .reaper = getpid() };
    send(channel, &message, sizeof(message), MSG_NOSIGNAL);
}

static int join_cgroups(int cgroup_count)
{
    for (int i = 0; i < cgroup_count; i++) {
        if (write(GUEST_FIRST_CGROUP_FD + i, "0", 1) < 0)
            return -1;
    }
    return 0;
}

/* When memory runs out the kernel should pick a command: never its reaper, and not the host. */
static void offer_to_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        write_all(fd, "500", 3);
}

/* Runs in the child of vfork(), so it makes system calls only. Returns on failure. */
static void become_command(const struct request *request, const struct command *command)
{
    const struct rlimit file_size = { command->file_size, command->file_size };
    const struct rlimit processes = { command->processes, command->processes };
    sigset_t none;
    sigemptyset(&none);

    offer_to_oom_killer();
    if (join_cgroups(request->cgroup_count) < 0 || setsid() < 0 ||
        setrlimit(RLIMIT_FSIZE, &file_size) < 0)
        return;
    if (command->processes && setrlimit(RLIMIT_NPROC, &processes) < 0)
        return;
    for (int fd = 0; fd < request->fd_count; fd++) {
        if (dup2(request->fds[fd], fd) < 0)
            return;
    }
    if (close_range(request->fd_count, LAST_FD, 0) < 0 ||
        (command->terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
        return;

    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(command->argv[0], command->argv);
}

/* Reports the outcome, and returns the command's pid or -1. */
static pid_t start_command(const struct request *request, const json_t *spec)
{
    owned_mem char **argv = json_string_vector(json_object_get(spec, "argv"));
    owned_mem char **variables = json_string_vector(json_object_get(spec, "env"));
    const struct command command = {
        .argv = argv,
        .terminal = json_get_flag(spec, "terminal"),
        .file_size = (rlim_t)json_get_integer(spec, "fileSize"),
        .processes = (rlim_t)json_get_integer(spec, "processes"),
    };

    if (chdir(json_get_text(spec, "dir")) < 0) {
        report(request->channel, REPORT_NO_DIR, errno);
        return -1;
    }

    /* So that the command itself is refused too. The next may have a higher limit. */
    if (command.processes && !request->over_limit)
        setrlimit(RLIMIT_NPROC, &(struct rlimit){ command.processes, RLIM_INFINITY });

    static volatile int exec_error;
    exec_error = 0;
    environ = variables; /* where execvp() finds PATH */
    pid_t pid = vfork(); // NOLINT(*.vfork): posix_spawn cannot set limits or take a terminal
    if (pid == 0) {
        become_command(request, &command); // NOLINT(*.Vfork)
        exec_error = errno;
        _exit(127);
    }
    environ = NULL;

    if (pid < 0)
        report(request->channel, REPORT_NO_FORK, errno);
    else if (exec_error)
        report(request->channel, REPORT_NO_EXEC, exec_error);
    else
        report(request->channel, REPORT_STARTED, pid);
    return exec_error ? -1 : pid;
}

/* Returns whether no descendant is left. */
static bool reap_descendants(int channel, pid_t command)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigaddset(&child, SIGCONT); /* the guest sends it with each kill */
    owned_fd int signals = signalfd(-1, &child, SFD_NONBLOCK);
    struct pollfd watched[] = {
        { .fd = signals, .events = POLLIN },
        { .fd = channel, .events = POLLIN }, /* nothing more comes but its end */
    };

    while (!watched[1].revents) {
        int status;
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid < 0)
            return true;
        if (pid == command)
            report(channel, REPORT_ENDED, status);
        if (pid > 0)
            continue;

        struct signalfd_siginfo ignored;
        poll(watched, COUNT_OF(watched), -1);
        read_full(watched[0].fd, &ignored, sizeof(ignored));
    }
    return false;
}

static bool receive_request(struct request *request)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(SPAWNER_MAX_FDS * sizeof(int))];
    } control;
    char byte;
    struct msghdr message = {
        .msg_iov = &(struct iovec){ &byte, 1 },
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    if (TEMP_FAILURE_RETRY(recvmsg(SPAWNER_FD, &message, 0)) <= 0 || !CMSG_FIRSTHDR(&message) ||
        (message.msg_flags & MSG_CTRUNC))
        return false;

    /* All lie above SPAWNER_FD, so moving them down to 0..3 overwrites none of them. */
    const unsigned char *fds = CMSG_DATA(&control.header);
    size_t size = control.header.cmsg_len - CMSG_LEN(2 * sizeof(int));
    memcpy(&request->channel, fds, sizeof(int));
    memcpy(&request->reuse, fds + sizeof(int), sizeof(int));
    memcpy(request->fds, fds + 2 * sizeof(int), size);
    request->fd_count = (int)(size / sizeof(int));
    return true;
}

static void close_passed(const struct request *request)
{
    close(request->reuse);
    for (int i = 0; i < request->fd_count; i++)
        close(request->fds[i]);
}

/* Returns whether the reaper is free for another command. */
static bool run_command(const struct request *request)
{
    owned_fd int channel = request->channel;
    owned_frame struct frame spec = { 0 };
    if (dup2(request->reuse, SPAWNER_FD) < 0 ||
        frame_receive(channel, &spec, NO_DEADLINE, &(struct error){ 0 }) < 0)
        return false;

    pid_t command = start_command(request, spec.message);
    close_passed(request);
    frame_free(&spec);
    return command > 0 && chdir("/") == 0 && reap_descendants(channel, command) &&
           send(SPAWNER_FD, "", 1, MSG_NOSIGNAL) == 1;
}

static void be_reaper(struct request *request)
{
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_NAME, "hutch-reaper");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return;
    while (run_command(request) && receive_request(request))
        continue;
}

/*
 * With a writable mount, the guest's filter allows two more calls, for the journal alone. That
 * filter also kills a call of another architecture, so this one need not look.
 */
static int give_up_marks(void)
{
    /* Only a call that gets as far as a kernel which has it is refused for its flags. */
    if (syscall(SYS_name_to_handle_at, -1, NULL, NULL, NULL, -1) < 0 &&
        (errno == ENOSYS || errno == EOPNOTSUPP))
        return 0;

    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fanotify_mark, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_name_to_handle_at, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){ COUNT_OF(steps), steps });
}

int spawner_main(int cgroup_count, bool outside)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_IGN);
    prctl(PR_SET_NAME, "hutch-spawner");
    json_object_seed(0); /* or each reaper would read /dev/urandom */

    /* We keep the capability, and commands lose it at exec: that shields us from them. */
    if (prctl(PR_CAPBSET_DROP, CAP_SETPCAP) < 0 || give_up_marks() < 0)
        return EXIT_FAILURE;
    if (!outside &&
        (join_cgroups(cgroup_count) < 0 || close_range(GUEST_FIRST_CGROUP_FD, LAST_FD, 0) < 0))
        return EXIT_FAILURE;

    for (struct request request = { .cgroup_count = outside ? cgroup_count : 0,
                                    .over_limit = outside };
         receive_request(&request);) {
        pid_t pid = fork();
        if (pid == 0) {
            be_reaper(&request);
            _exit(EXIT_SUCCESS);
        }
        if (pid < 0)
            report(request.channel, REPORT_NO_FORK, errno);

        close(request.channel);
        close_passed(&request);
    }
    return EXIT_SUCCESS;
}
