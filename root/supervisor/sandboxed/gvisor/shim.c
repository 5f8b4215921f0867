/*
 * The gvisor runtime. The shim is PID 1 of the sandbox's namespaces on the host, where a native
 * sandbox has its guest. It starts runsc, and then hands each connection from the host to the
 * guest, because gVisor cannot accept on a socket that it was given. It reads nothing from either.
 *
 *     shim ─── sentry (gVisor's kernel) ── guest ── ...
 *           └─ gofer (its file server)
 *
 * SIGTERM stops the guest, the guest's end is the shim's, and that ends the rest.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/seccomp.h"
#include "lib/send_fd.h"
#include "lib/socket.h"
#include "root/fs/caps.h"
#include "root/supervisor/sandboxed/gvisor/bundle.h"
#include "root/supervisor/sandboxed/runtime.h"

/* Generous, because a sandbox may have a twentieth of a CPU. */
#define START_SECONDS 100

static char *const runsc_arguments[] = {
    "runsc",
    /* With it the sentry would change files from a mount namespace where `protect` does not hold.
     */
    "--directfs=false",
    "--ignore-cgroups", /* it is in the sandbox's already */
    "--overlay2=none",  /* an overlay of its own would keep every write */
    "--network=none",
    "--root=" BUNDLE_STATE, // NOLINT(bugprone-suspicious-missing-comma)
    "run",
    "--detach",
    "--bundle=/",
    "sandbox",
    NULL,
};

/* Ours, or the guest's standard descriptors; see proto/guest.h. */
struct ends {
    int calls, control, errors;
};

static void become_runsc(const struct ends *ends, const struct cgroup_fds *work)
{
    struct error err;
    int standard[] = { ends->calls, ends->control, ends->errors };
    if (cgroup_enter(work, &err) == 0 && descriptors_arrange(standard, COUNT_OF(standard)) == 0 &&
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        execve(BUNDLE_RUNSC, runsc_arguments, (char *[]){ NULL });
    dprintf(ends->errors, "%m");
}

static int explain_failure(int errors, struct error *err)
{
    char text[300] = "";
    pread_full(errors, text, sizeof(text) - 1, 0);
    text[strcspn(text, "\n")] = '\0';
    return error_set(err, EIO, "runsc did not start the guest: %s",
                     *text ? text : "it was killed, perhaps for lack of memory");
}

static int start_runsc(struct ends *ours, const struct cgroup_fds *work, struct error *err)
{
    owned_fd int errors = memfd_create("errors", MFD_CLOEXEC);
    struct ends theirs = { .errors = errors };
    if (errors < 0 || socket_pair(SOCK_SEQPACKET, &ours->calls, &theirs.calls, err) < 0 ||
        socket_pair(SOCK_STREAM, &ours->control, &theirs.control, err) < 0)
        return error_errno(err, "make descriptors for runsc");

    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "start runsc");
    if (pid == 0) {
        become_runsc(&theirs, work);
        _exit(EXIT_FAILURE);
    }
    close(theirs.calls);
    close(theirs.control);

    if (!wait_for(ours->control, POLLIN, deadline_in(START_SECONDS)))
        return error_set(err, EIO, "runsc did not start the guest in %d seconds", START_SECONDS);

    int status;
    bool ready = read(ours->control, &(char){ 0 }, 1) == 1;
    if (waitpid(pid, &status, 0) < 0 || status != 0 || !ready)
        return explain_failure(errors, err);
    return 0;
}

static int allow_serving(scmp_filter_ctx filter, struct error *err)
{
    return syscalls_add(filter, SCMP_ACT_ALLOW,
                        "poll ppoll accept4 sendmsg shutdown close brk munmap madvise sigaltstack "
                        "restart_syscall exit_group",
                        err);
}

static int by_number(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

/* We are a fork of the supervisor, and must not hold its locks for a sandbox's life. */
static void close_all_but(int *kept, size_t count)
{
    int first = 0;
    qsort(kept, count, sizeof(*kept), by_number);
    for (size_t i = 0; i < count; first = kept[i++] + 1) {
        if (first < kept[i])
            close_range(first, kept[i] - 1, 0);
    }
    close_range(first, ~0U, 0);
}

static void hand_over(int listener, int calls)
{
    owned_fd int peer = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (peer >= 0)
        send_fd(calls, peer);
}

static void serve(int listener, const struct ends *ends, int signals)
{
    struct pollfd watched[] = { { ends->control, POLLRDHUP },
                                { signals, POLLIN },
                                { listener, POLLIN } };

    while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[0].revents) {
        if (watched[1].revents) {
            shutdown(ends->control, SHUT_WR);
            watched[1].fd = -1;
        }
        if (watched[2].revents)
            hand_over(listener, ends->calls);
    }
}

static int watch_for_stop(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    return signalfd(-1, &stop, SFD_CLOEXEC);
}

/* Once the guest is ready this holds no descriptor but the listener and its own. */
static int run_shim(const struct start *start, struct error *err)
{
    umask(022);
    /* The gofer of 2024-07-29 keeps a descriptor for each hard link ever made, so it gets all. */
    if (runtime_set_resource_limits(UNLIMITED, err) < 0 ||
        bundle_enter(STAGING_DIR "/bundle", NEW_ROOT, start->request, err) < 0)
        return error_result(err);

    struct ends ends = { 0 };
    prctl(PR_SET_NAME, "hutch-shim");

    /* Our memory is a copy of the supervisor's, and the gofer has our uid. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_errno(err, "hide from tracers");
    if (start_runsc(&ends, start->work, err) < 0)
        return error_result(err);

    int signals = watch_for_stop();
    if (signals < 0)
        return error_errno(err, "watch for a stop");
    int kept[] = { start->listener, start->report, signals, ends.calls, ends.control };
    close_all_but(kept, COUNT_OF(kept));
    if (caps_keep(0, err) < 0 || syscalls_confine(allow_serving, err) < 0)
        return error_result(err);

    close(start->report);
    serve(start->listener, &ends, signals);
    _exit(EXIT_SUCCESS);
}

/* gVisor counts `pids` itself, and dies if it gets no thread. The host only stops a runaway. */
const struct runtime gvisor_runtime = {
    .run_guest = run_shim,
    .own_threads = 1024,
    .threads_per_pid = 12,
    .indivisible = true,
};
