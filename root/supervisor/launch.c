#include "root/supervisor/launch.h"

#include <sched.h>
#include <signal.h>
#include <sys/fanotify.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

#include "lib/io.h"
#include "lib/socket.h"
#include "proto/cgroup_notes.h"
#include "proto/rootless.h"
#include "root/fs/mounts.h"
#include "root/supervisor/daemons.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/overlay.h"
#include "root/supervisor/registry.h"
#include "root/supervisor/sandboxed/enter.h"

static const struct runtime *const runtimes[RUNTIME_COUNT] = {
    [RUNTIME_NATIVE] = &native_runtime,
    [RUNTIME_GVISOR] = &gvisor_runtime,
};

/* In a container /proc/sys is read-only. Only the host's root may mount another. */
int launch_open_proc(void)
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
static int enter_ipc_namespace(int proc, struct error *err)
{
    static const char *const limits[][2] = {
        { "sys/kernel/shm_rmid_forced", "1" }, /* no memory that outlives every process */
        { "sys/kernel/sem", "32000 32000 500 512" },
        { "sys/kernel/msgmni", "16" },
    };

    if (unshare(CLONE_NEWIPC) < 0)
        return error_errno(err, "make an IPC namespace");

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        int status = file_poke(proc, limits[i][0], limits[i][1], err);
        if (status < 0 && !(is_rootless() && (status == -EACCES || status == -EROFS)))
            return status;
    }
    return 0;
}

/*
 * The marks of the `fanotify` group, if one is wanted, count against the creator's id too.
 * FAN_REPORT_TID makes it -1 where the kernel would give a group that reports no pids.
 */
static pid_t clone_namespaces(uid_t creator, int *fanotify, struct error *err)
{
    const unsigned long flags =
        CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWUTS | SIGCHLD;

    /* Our capabilities stay through this change of uid: main() set SECBIT_NO_SETUID_FIXUP. */
    if (seteuid(creator) < 0)
        return error_errno(err, "take the creator's id");
    if (fanotify)
        *fanotify = fanotify_init(
            FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME | FAN_REPORT_TID, O_RDONLY);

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

static int make_cgroups(const struct context *context, struct error *err)
{
    const struct cgroups *cgroups = &context->host->cgroups;
    const struct sandbox_limits limits = launch_host_limits(context->request);
    const struct cgroup_notes notes = {
        .owner = context->request->owner,
        .indivisible = runtimes[context->request->runtime]->indivisible,
    };
    owned_mem char *work = cgroup_path(cgroups, CONTROLLER_MEMORY, context->subtree, "work");

    if (cgroup_create(cgroups, context->subtree, &limits, err) < 0)
        return error_result(err);
    return cgroups->version == CGROUP_NONE ? 0 : cgroup_notes_store(work, &notes, err);
}

int launch_guest(const struct context *context, int listener, bool throwaway, struct error *err)
{
    const struct host *host = context->host;
    const struct cgroups *cgroups = &host->cgroups;
    owned_mem char *group = cgroup_path(cgroups, CONTROLLER_MEMORY, context->subtree, "");
    owned_by(cgroup_close_fds) struct cgroup_fds work_group = { 0 };
    owned_by(cgroup_close_fds) struct cgroup_fds guest_group = { 0 };
    owned_binds struct binds binds = { 0 };
    struct id_range range;

    if (make_cgroups(context, err) < 0 ||
        cgroup_open_fds(cgroups, context->subtree, "work", &work_group, err) < 0 ||
        cgroup_open_fds(cgroups, context->subtree, "guest", &guest_group, err) < 0 ||
        ids_claim(group, &range, err) < 0 || enter_staging(err) < 0 ||
        enter_ipc_namespace(host->proc, err) < 0 ||
        binds_open(context->request, &range, &binds, err) < 0 ||
        registry_note_mounts(context->request->sandbox, &binds, err) < 0)
        return error_result(err);

    owned_fd int child = -1, parent = -1, from_guest = -1, to_broker = -1, fanotify = -1;
    bool guarded = binds_access(&binds) == HOST_WRITABLE;
    if (socket_pair(SOCK_SEQPACKET, &child, &parent, err) < 0 ||
        (guarded && socket_pair(SOCK_SEQPACKET, &from_guest, &to_broker, err) < 0))
        return error_result(err);

    pid_t pid = clone_namespaces(range.creator, guarded ? &fanotify : NULL, err);
    if (pid < 0)
        return pid;
    if (pid == 0) {
        close(host->proc);
        drop_fd(&child);
        const struct start start = {
            .request = context->request,
            .cgroups = cgroups,
            .subtree = context->subtree,
            .binds = &binds,
            .work = &work_group,
            .guest = &guest_group,
            .guest_program = host->guest_program,
            .listener = listener,
            .report = parent,
            .to_broker = to_broker,
            .fanotify = fanotify,
        };
        sandbox_enter(runtimes[start.request->runtime], start);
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
                  ?: broker_start(guest, from_guest, &guest_group, err);
}
