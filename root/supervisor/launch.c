#include "root/supervisor/launch.h"

#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

#include "lib/io.h"
#include "lib/loopback.h"
#include "lib/socket.h"
#include "proto/cgroup_notes.h"
#include "proto/guest.h"
#include "proto/rootless.h"
#include "root/fs/mounts.h"
#include "root/supervisor/daemons.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/overlay.h"
#include "root/supervisor/registry.h"
#include "root/supervisor/sandboxed/runtime.h"

static const struct runtime *const runtimes[RUNTIME_COUNT] = {
    [RUNTIME_NATIVE] = &native_runtime,
    [RUNTIME_GVISOR] = &gvisor_runtime,
};

struct sandbox_cgroups {
    struct cgroup_fds work, guest;
};

static void close_cgroups(struct sandbox_cgroups *group_fds)
{
    cgroup_close_fds(&group_fds->work);
    cgroup_close_fds(&group_fds->guest);
}

static int set_up_network(struct error *err)
{
    if (loopback_bring_up() < 0)
        return error_errno(err, "bring up the loopback interface");
    if (sethostname("sandbox", strlen("sandbox")) < 0 || setdomainname("", 0) < 0)
        return error_errno(err, "set the host name");
    return 0;
}

/* Copies a descriptor above the numbers that the guest's own will take. */
static int lift(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, GUEST_FIRST_CGROUP_FD + CONTROLLER_COUNT);
}

/*
 * Runs as PID 1 of the new namespaces, which has no capability on the host. Here it also gives up
 * the host's root id, and only then does anything in sandboxed/ run.
 */
static int become_sandbox_root(const struct sandbox_cgroups *group_fds, int parent,
                               struct error *err)
{
    /* The cgroup namespace takes its root from the group that we are in when it is made. */
    if (cgroup_enter(&group_fds->work, err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWCGROUP) < 0)
        return error_errno(err, "make a cgroup namespace");
    if (cgroup_enter(&group_fds->guest, err) < 0 || set_up_network(err) < 0)
        return error_result(err);

    char go;
    if (read(parent, &go, 1) != 1)
        return error_set(err, ECANCELED, "the supervisor gave up");

    if (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
        return error_errno(err, "become the sandbox's root");
    if (setsid() < 0 || unshare(CLONE_NEWNS) < 0)
        return error_errno(err, "make a session and a mount namespace");
    return 0;
}

/* In a container /proc/sys is read-only. Only the host's root may mount another. */
static int open_writable_proc(void)
{
    if (is_rootless())
        return open("/proc", O_PATH | O_CLOEXEC);
    owned_fd int context = fsopen("proc", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, 0);
}

/*
 * The sandbox inherits this namespace. We make it, because before Linux 6.9 only the host's root
 * may set its limits. A rootless server there has only the memory cgroup to bound it.
 */
static int enter_ipc_namespace(struct error *err)
{
    static const char *const limits[][2] = {
        { "sys/kernel/shm_rmid_forced", "1" }, /* no memory that outlives every process */
        { "sys/kernel/sem", "32000 32000 500 512" },
        { "sys/kernel/msgmni", "16" },
    };

    owned_fd int proc = open_writable_proc();
    if (proc < 0 || unshare(CLONE_NEWIPC) < 0)
        return error_errno(err, "make an IPC namespace");

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        int status = file_poke(proc, limits[i][0], limits[i][1], err);
        if (status < 0 && !(is_rootless() && (status == -EACCES || status == -EROFS)))
            return status;
    }
    return 0;
}

static pid_t clone_namespaces(uid_t creator, struct error *err)
{
    const unsigned long flags =
        CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | SIGCHLD;

    /* Our capabilities stay through this change of uid: main() set SECBIT_NO_SETUID_FIXUP. */
    if (seteuid(creator) < 0)
        return error_errno(err, "take the creator's id");

    pid_t pid = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    if (pid < 0)
        error_format(err, errno,
                     "making namespaces failed (%m); use a kernel with user "
                     "namespaces, and keep the sysctls user.max_*_namespaces above 0");
    if (pid != 0 && seteuid(0) < 0)
        return error_errno(err, "return to root");
    return pid < 0 ? error_result(err) : pid;
}

/* Mounts made from here on exist for this process and the sandbox alone, and end with them. */
static int enter_staging(struct error *err)
{
    if (mount_new_root(STAGING_DIR, MS_NOSUID | MS_NODEV, err) < 0)
        return error_result(err);
    if (mkdir("root", 0755) < 0 || mkdir("sysfs", 0755) < 0 || mkdir("bundle", 0755) < 0)
        return error_errno(err, "prepare a mount namespace");
    return 0;
}

static int provide_ids_and_files(const struct context *context, bool throwaway, pid_t pid,
                                 const struct id_range *range, int child, struct error *err)
{
    const struct host *host = context->host;
    if (cgroup_note_guest(&host->cgroups, context->subtree, pid, err) < 0)
        return error_result(err);

    owned_fd int user_namespace = ids_map(pid, range, err);
    if (user_namespace < 0 || overlay_mount(host->images, context->request->sandbox, user_namespace,
                                            range, NEW_ROOT, throwaway, err) < 0)
        return error_result(err);

    send(child, "", 1, MSG_NOSIGNAL);
    if (layers_sync(context->request->sandbox, err) < 0)
        return error_result(err);

    /* The child's end closes when the guest runs. It runs only our code, so its report is ours. */
    ssize_t size = recv(child, err, sizeof(*err), 0);
    if (size < 0)
        return error_errno(err, "hear from the new sandbox");
    return size == 0 ? 0 : error_result(err);
}

struct sandbox_limits launch_host_limits(const struct supervisor_request *request)
{
    const struct runtime *runtime = runtimes[request->runtime];
    struct sandbox_limits limits = request->limits;
    limits.pids = runtime->own_threads + runtime->threads_per_pid * limits.pids;
    return limits;
}

static int make_cgroups(const struct context *context, struct sandbox_cgroups *group_fds,
                        struct error *err)
{
    const struct cgroups *cgroups = &context->host->cgroups;
    const struct sandbox_limits limits = launch_host_limits(context->request);
    const struct cgroup_notes notes = {
        .owner = context->request->owner,
        .indivisible = runtimes[context->request->runtime]->indivisible,
    };
    owned_mem char *work = cgroup_path(cgroups, CONTROLLER_MEMORY, context->subtree, "work");

    if (cgroup_create(cgroups, context->subtree, &limits, err) < 0 ||
        (cgroups->version != CGROUP_NONE && cgroup_notes_store(work, &notes, err) < 0) ||
        cgroup_open_fds(cgroups, context->subtree, "work", &group_fds->work, err) < 0)
        return error_result(err);
    return cgroup_open_fds(cgroups, context->subtree, "guest", &group_fds->guest, err);
}

int launch_guest(const struct context *context, int listener, bool throwaway, struct error *err)
{
    const struct host *host = context->host;
    const struct cgroups *cgroups = &host->cgroups;
    owned_mem char *group = cgroup_path(cgroups, CONTROLLER_MEMORY, context->subtree, "");
    owned_by(close_cgroups) struct sandbox_cgroups group_fds = { 0 };
    owned_binds struct binds binds = { 0 };
    struct id_range range;

    if (make_cgroups(context, &group_fds, err) < 0 || ids_claim(group, &range, err) < 0 ||
        enter_staging(err) < 0 || enter_ipc_namespace(err) < 0 ||
        binds_open(context->request, &range, &binds, err) < 0 ||
        registry_note_mounts(context->request->sandbox, &binds, err) < 0)
        return error_result(err);

    owned_fd int child = -1, parent = -1, from_guest = -1, to_broker = -1;
    bool guarded = binds_access(&binds) == HOST_WRITABLE;
    if (socket_pair(SOCK_SEQPACKET, &child, &parent, err) < 0 ||
        (guarded && socket_pair(SOCK_SEQPACKET, &from_guest, &to_broker, err) < 0))
        return error_result(err);

    pid_t pid = clone_namespaces(range.creator, err);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        drop_fd(&child);
        const struct start start = {
            .request = context->request,
            .cgroups = cgroups,
            .subtree = context->subtree,
            .binds = &binds,
            .work = &group_fds.work,
            .guest_program = lift(host->guest_program),
            .listener = listener,
            .report = lift(parent),
            .to_broker = to_broker,
        };
        if (become_sandbox_root(&group_fds, start.report, err) == 0)
            runtimes[start.request->runtime]->run_guest(&start, err);
        send(start.report, err, sizeof(*err), MSG_NOSIGNAL);
        _exit(EXIT_FAILURE);
    }
    drop_fd(&parent);
    drop_fd(&to_broker);
    if (!guarded)
        return provide_ids_and_files(context, throwaway, pid, &range, child, err);

    owned_fd int guest = pidfd_open(pid, 0);
    if (guest < 0)
        return error_errno(err, "open the guest's process");
    return watchers_start(cgroups, context->subtree, context->request, &binds, guest, err)
               ?: provide_ids_and_files(context, throwaway, pid, &range, child, err)
                  ?: broker_start(guest, from_guest, &group_fds.guest, err);
}
