#include "root/supervisor/daemons.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/send_fd.h"
#include "lib/socket.h"
#include "proto/audit.h"
#include "proto/rootless.h"
#include "proto/settings.h"
#include "root/fs/caps.h"
#include "root/fs/mounts.h"
#include "root/supervisor/confined/watcher/watcher.h"
#include "root/supervisor/sandboxed/broker/broker.h"

#define REPORT_FD 6

struct daemon {
    const char *name;
    int fds[3]; /* it has these from 3 on, the standard three, and no others */
    bool logs;  /* otherwise its standard error is /dev/null too */
    const struct cgroup_fds *group_fds; /* or it stays in our cgroups */
    /* Begins as root, and gives that up. */
    int (*prepare)(const struct daemon *daemon, struct error *err);
    void (*serve)(void);

    /* For a watcher. */
    const struct supervisor_request *request;
    const json_t *mount;
};

/* Among the descriptors that go is the sandbox's lock. */
static _Noreturn void run(const struct daemon *daemon, int parent)
{
    struct error err = { 0 };
    if (daemon->group_fds && cgroup_enter(daemon->group_fds, &err) < 0)
        _exit(EXIT_FAILURE);

    int null = open("/dev/null", O_RDWR);
    int fds[REPORT_FD + 1] = { null,           null,           daemon->logs ? STDERR_FILENO : null,
                               daemon->fds[0], daemon->fds[1], daemon->fds[2],
                               parent };
    if (descriptors_arrange(fds, REPORT_FD + 1) < 0 || close_range(REPORT_FD + 1, ~0U, 0) < 0 ||
        setsid() < 0)
        _exit(EXIT_FAILURE);

    prctl(PR_SET_NAME, daemon->name);
    signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    bool ready = daemon->prepare(daemon, &err) == 0;
    if (ready)
        err.code = 0;
    write_all(REPORT_FD, &err, sizeof(err));
    close(REPORT_FD);
    if (ready)
        daemon->serve();
    _exit(ready ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Returns once `prepare` has, with its outcome. */
static int daemon_start(const struct daemon *daemon, struct error *err)
{
    owned_fd int child = -1, parent = -1;
    if (socket_pair(SOCK_SEQPACKET, &child, &parent, err) < 0)
        return error_result(err);

    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "start %s", daemon->name);
    if (pid == 0)
        run(daemon, parent);

    drop_fd(&parent);
    if (recv(child, err, sizeof(*err), 0) != sizeof(*err))
        return error_set(err, EIO, "%s ended as it started", daemon->name);
    err->text[sizeof(err->text) - 1] = '\0';
    return err->code ? error_prefix(err, "%s", daemon->name) : 0;
}

static int enter_folder(const struct daemon *daemon, struct error *err)
{
    log_init("watcher", settings.log_level);
    if (audit_open(err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWNS) < 0 ||
        move_mount(WATCHER_FOLDER_FD, "", AT_FDCWD, "root", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
        fchdir(WATCHER_FOLDER_FD) < 0)
        return error_errno(err, "enter the folder");

    /* The folder's owner appears as this id. When rootless no mount is id-mapped. */
    uid_t id = is_rootless() ? 0 : NOBODY_UID;
    if (mount_as_root(err) < 0 || caps_become(id, id, err) < 0 || caps_set(0, err) < 0)
        return error_result(err);
    return watcher_prepare(daemon->request, daemon->mount, err);
}

int watchers_start(const struct cgroups *cgroups, const char *subtree,
                   const struct supervisor_request *request, const struct binds *binds, int guest,
                   struct error *err)
{
    /* Without cgroups there is no such file, and a watcher looks every time. */
    owned_mem char *path = cgroup_cpu_time_path(cgroups, subtree, "");
    owned_fd int cpu_time =
        open(cgroups->version == CGROUP_NONE ? "/dev/null" : path, O_RDONLY | O_CLOEXEC);
    if (cpu_time < 0)
        return error_errno(err, "open the sandbox's processor time");

    for (const struct bind *bind = binds->list; bind < binds->list + binds->count; bind++) {
        const struct daemon daemon = {
            .name = "hutch-watcher",
            .fds = { guest, cpu_time, bind->watchers_tree },
            .logs = true,
            .prepare = enter_folder,
            .serve = watcher_serve,
            .request = request,
            .mount = bind->entry,
        };
        if (bind->kind == ATTACH_FOLDER && daemon_start(&daemon, err) < 0)
            return error_result(err);
    }
    return 0;
}

static int join_sandbox(const struct daemon *daemon, struct error *err)
{
    (void)daemon;
    if (setns(BROKER_GUEST_FD, CLONE_NEWUSER | CLONE_NEWNS) < 0 || caps_become(0, 0, err) < 0 ||
        fchdir(BROKER_PROC_FD) < 0 || chdir("self/fd") < 0)
        return error_errno(err, "join the sandbox");
    return broker_prepare(err);
}

int broker_start(int guest, int from_guest, const struct cgroup_fds *group_fds, struct error *err)
{
    owned_fd int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    owned_fd int listener = receive_fd(from_guest);
    if (listener < 0)
        return error_errno(err, "receive the filter's listener");

    const struct daemon daemon = {
        .name = "hutch-broker",
        .fds = { guest, listener, proc },
        .group_fds = group_fds,
        .prepare = join_sandbox,
        .serve = broker_serve,
    };
    return daemon_start(&daemon, err);
}
