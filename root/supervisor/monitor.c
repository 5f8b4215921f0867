#include "root/supervisor/monitor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/send_fd.h"
#include "lib/socket.h"
#include "lib/thread.h"
#include "root/fs/mounts.h"
#include "root/fs/storage.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/registry.h"

struct call {
    const struct cgroups *cgroups;
    int peer;
    struct monitor_request request;
};

static uint64_t count_writes(const struct call *call, const char *group)
{
    owned_pids struct pids processes = { 0 };
    cgroup_members(call->cgroups, call->request.subtree, group, &processes);

    uint64_t written = 0;
    for (size_t i = 0; i < processes.count; i++) {
        owned_mem char *path = xformat("/proc/%d/io", processes.items[i]);
        written += file_number(AT_FDCWD, path, "\nwrite_bytes:");
    }
    return written;
}

static int open_mount(const struct monitor_request *request, struct error *err)
{
    json_auto_t *mounts = registry_mounts(basename(request->subtree));
    const char *source = json_get_text(json_array_get(mounts, (size_t)request->mount), "source");
    int folder = pathname_open(AT_FDCWD, source ?: "", O_PATH | O_DIRECTORY, 0);
    return folder < 0 ? error_errno(err, "open it on the host") : folder;
}

/*
 * A descriptor for the folder itself would let the meter out of its jail, by "..". No file's owner
 * has an id in this mount, so there the meter's capability opens nothing, and no socket answers it.
 */
static int clone_mount(const struct monitor_request *request, int *tree, struct error *err)
{
    const struct stat nobody = { .st_uid = NOBODY_UID, .st_gid = NOBODY_UID };
    owned_fd int folder = open_mount(request, err);
    if (folder < 0)
        return folder;
    *tree = ids_open_folder(folder, &nobody, NOBODY_UID, MOUNT_ATTR_RDONLY | MOUNT_ATTR_INERT, err);
    return *tree < 0 ? *tree : 0;
}

static int measure(const struct call *call, struct usage *usage, struct error *err)
{
    const struct monitor_request *request = &call->request;
    struct stat info;
    owned_fd int folder = -1;
    if (request->mount >= 0 && (folder = open_mount(request, err)) < 0)
        return folder;
    if (folder >= 0 && (fstat(folder, &info) < 0 || info.st_ino != request->inode))
        return error_set(err, ESTALE, "another folder has taken its place on the host");

    owned_mem char *own = sandbox_folder(basename(request->subtree));
    const struct usage_walk walk = { call->cgroups, request->subtree, own, folder, call->peer };
    return usage_walk(&walk, usage, err);
}

/*
 * A process that is forked during one pass is killed in the next. Frozen processes finish one fork
 * at most, and on cgroup v1 they stay in the group until they thaw.
 */
static void kill_workload(const struct cgroups *cgroups, const char *subtree)
{
    int passes = cgroups->version == CGROUP_NONE ? 50 : 2;
    while (cgroup_signal(cgroups, subtree, "work", SIGKILL) > 0 && --passes > 0) {
        if (cgroups->version == CGROUP_NONE)
            sleep_ms(1);
    }
}

static bool is_subtree(const char *subtree)
{
    owned_mem char *tenant = xstrndup(subtree, strcspn(subtree, "/"));
    const char *rest = subtree + strlen(tenant);
    return tenant_id_valid(tenant) && *rest && sandbox_id_valid(rest + 1);
}

static int carry_out(const struct call *call, struct monitor_reply *reply, int *tree)
{
    const struct monitor_request *request = &call->request;
    struct error *err = &reply->error;
    if (request->op >= MONITOR_COUNT_WRITES && !is_subtree(request->subtree))
        return error_set(err, EPROTO, "malformed sandbox id");

    switch (request->op) {
    case MONITOR_SHARE_DISK:
        reply->found = storage_of(SANDBOXES_DIR)->quota_kind;
        return reply->found ? registry_share_disk(err) : 0;
    case MONITOR_FIND_CHECKPOINTS:
        reply->found = access(CHECKPOINTS_MARK, F_OK) == 0;
        return 0;
    case MONITOR_COUNT_WRITES:
        reply->written_by_guest = count_writes(call, "guest");
        reply->written_by_workload = count_writes(call, "work");
        return 0;
    case MONITOR_OPEN_MOUNT:
        return clone_mount(request, tree, err);
    case MONITOR_MEASURE:
        return measure(call, &reply->usage, err);
    case MONITOR_KILL_WORKLOAD:
        kill_workload(call->cgroups, request->subtree);
        return 0;
    }
    return error_set(err, EPROTO, "unknown request");
}

/* Takes the call. */
static void answer(struct call *call)
{
    struct monitor_reply reply = { 0 };
    owned_fd int tree = -1;
    if (carry_out(call, &reply, &tree) == 0)
        reply.error.code = 0;
    if (send(call->peer, &reply, sizeof(reply), MSG_NOSIGNAL | MSG_DONTWAIT) > 0 && tree >= 0)
        send_fd(call->peer, tree);
    close(call->peer);
    free(call);
}

static void *answer_apart(void *call)
{
    setpriority(PRIO_PROCESS, 0, 0); /* a walk is too much work for the meter's priority */
    answer(call);
    return NULL;
}

static _Noreturn void serve(const struct cgroups *cgroups, int meter)
{
    for (int peer; (peer = receive_fd(meter)) >= 0;) {
        struct call *call = xzalloc(sizeof(*call));
        *call = (struct call){ cgroups, peer };
        recv(peer, &call->request, sizeof(call->request), MSG_DONTWAIT);
        call->request.subtree[sizeof(call->request.subtree) - 1] = '\0';

        bool is_slow = call->request.op >= MONITOR_MEASURE;
        if (!is_slow || thread_start(answer_apart, call, &(struct error){ 0 }) < 0)
            answer(call);
    }
    _exit(EXIT_SUCCESS);
}

int monitor_start(const struct cgroups *cgroups, struct error *err)
{
    owned_fd int ours = -1, theirs = -1;
    if (socket_pair(SOCK_SEQPACKET, &ours, &theirs, err) < 0)
        return error_result(err);
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? error_errno(err, "start the meter's monitor") : take_fd(&ours);

    /* It may outlive `hutch up`, and whoever reads the server's output waits for its end. */
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
    drop_fd(&ours);
    prctl(PR_SET_NAME, "hutch-monitor");
    serve(cgroups, theirs);
}
