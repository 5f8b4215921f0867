#include "root/init/requests.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/node.h"
#include "proto/services.h"
#include "root/common/image_users.h"
#include "root/common/process.h"
#include "root/common/state.h"
#include "root/init/adopt.h"
#include "root/init/ports.h"

#define STOP_SECONDS 90 /* for the services and the sandboxes */
/* A file this new could change again and keep its time, so it counts as changed at each look. */
#define SETTLE_SECONDS 2

/* As sd_notify(3), so that a process of root's need not link libsystemd and all that it links. */
static void systemd_notify(const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name)
        return;

    struct sockaddr_un address = { AF_UNIX };
    size_t size = strnlen(name, sizeof(address.sun_path));
    memcpy(address.sun_path, name, size);
    if (name[0] == '@')
        address.sun_path[0] = '\0';

    owned_fd int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendto(sender, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&address,
               offsetof(struct sockaddr_un, sun_path) + size) < 0)
        log_warn("cannot tell systemd %s: %m", state);
}

static int announce(struct server *server, struct error *err)
{
    if (client_file_write(&server->plan, err) < 0)
        return error_result(err);

    /* The image folder may be read-only, and serves well enough then. */
    if (image_users_add(server->plan.config.image_dir, server->state_path, err) < 0)
        log_warn("%s; give `hutch image prune` this --state-dir", err->text);

    owned_plan struct plan unused = { 0 };
    if (plan_make(JOB_BANNER, &server->plan, &unused, err) < 0)
        log_warn("cannot say how to reach the server: %s", err->text);
    systemd_notify("READY=1");
    server->announced = true;
    return 0;
}

void server_withdraw(struct server *server)
{
    /* A unit's own timeout cannot know how long calls may take to drain. */
    int64_t seconds = server->plan.config.drain_seconds + STOP_SECONDS;
    owned_mem char *stopping =
        xformat("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64, seconds * 1000000);
    if (!server->withdrawn)
        systemd_notify(stopping);
    server->withdrawn = true;
    unlink(CLIENT_FILE);
}

void pid_file_set(const char *name, pid_t pid)
{
    owned_mem char *path = xformat(RUN_DIR "/%s.pid", name);
    if (pid == 0) {
        unlink(path);
        return;
    }

    /* A full disk has no room for a new file, so the old one is overwritten. */
    struct error err;
    owned_mem char *text = xformat("%d\n", pid);
    owned_mem char *padded = xformat("%-10d\n", pid);
    if (file_publish(path, text, 0644, &err) < 0 && file_poke(AT_FDCWD, path, padded, &err) < 0)
        log_warn("%s", err.text);
}

static pid_t start(const struct service_spec *spec, const char *name, const struct plan *plan,
                   struct error *err)
{
    pid_t pid = process_launch(spec, plan, err);
    if (pid > 0)
        pid_file_set(name, pid);
    return pid;
}

static void add_times(int dir, const char *name, struct buffer *into)
{
    struct stat info = { 0 };
    fstatat(dir, name, &info, 0);
    bool settled = llabs(time(NULL) - info.st_ctime) > SETTLE_SECONDS;
    buffer_printf(into, "%s %ju %jd %jd.%ld %jd\n", name, (uintmax_t)info.st_ino,
                  (intmax_t)info.st_size, (intmax_t)info.st_ctime, info.st_ctim.tv_nsec,
                  settled ? 0 : (intmax_t)clock_ms());
}

/* Unlike inotify, looking sees through links, and survives a folder's being replaced. */
static int64_t fingerprint(const char *path, bool is_folder)
{
    owned_buffer struct buffer times = { 0 };
    owned_dir DIR *dir = is_folder ? opendir(path) : NULL;
    add_times(AT_FDCWD, path, &times);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        add_times(dirfd(dir), entry->d_name, &times);
    return (int64_t)(text_hash(times.data) >> 1);
}

/* Whether the process still has `socket`, which it got as its first. */
static bool still_listens(pid_t pid, int socket)
{
    struct stat ours, theirs;
    owned_mem char *path = xformat("/proc/%d/fd/%d", pid, LISTEN_FD);
    return fstat(socket, &ours) == 0 && stat(path, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

static int list_children(pid_t pid, struct manager_reply *reply)
{
    owned_mem char *path = xformat("/proc/%d/task/%d/children", pid, pid);
    owned_fd int list = process_is_running(pid) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    read_full(list, reply->text, sizeof(reply->text) - 1);
    return 0;
}

int64_t request_serve(struct server *server, const struct manager_request *request,
                      struct manager_reply *reply)
{
    struct error *err = &reply->err;
    if (request->service >= SERVICE_COUNT)
        return error_set(err, EPROTO, "there is no such service");

    struct plan *plan = &server->plan;
    const struct service_spec *spec = &services[request->service];
    owned_mem char *name =
        xformat(request->service == SERVICE_WORKER ? "%s-%u" : "%s", spec->name, request->number);
    switch (request->op) {
    case MANAGER_SETTINGS:
        snprintf(reply->text, sizeof(reply->text), "%s", plan_get(plan, PLAN_MANAGER) ?: "");
        return server->announced;
    case MANAGER_OPEN:
        return service_spec_open(spec, err);
    case MANAGER_START:
        snprintf(reply->text, sizeof(reply->text), "%s", name);
        return request->service < TASK_FIRST ? start(spec, name, plan, err)
                                             : process_run(spec, plan, err);
    case MANAGER_DISMISS:
        pid_file_set(name, 0);
        return 0;
    case MANAGER_CLOSE_PORTS:
        ports_close();
        return 0;
    case MANAGER_CLOSE_FASTCGI:
        drop_fd(&fastcgi_socket.fd);
        return 0;
    case MANAGER_SIGNAL:
        return process_is_running(request->pid) && kill(request->pid, (int)request->number) == 0;
    case MANAGER_STOP:
        process_stop(request->pid);
        return 0;
    case MANAGER_CHILDREN:
        return list_children(request->pid, reply);
    case MANAGER_LISTENS:
        return spec->descriptors[0] && still_listens(request->pid, spec->descriptors[0]->fd);
    case MANAGER_HOLD:
        return request->number ? file_publish(HOLD_FILE, "", 0644, err) : unlink(HOLD_FILE) == 0;
    case MANAGER_EMPTY_REDIS:
        return tree_remove(AT_FDCWD, REDIS_DIR) < 0
                   ? error_errno(err, "empty redis/ in the state folder")
                   : state_furnish_one(REDIS_DIR, err);
    case MANAGER_IS_EXPELLED:
        return faccessat(AT_FDCWD, NODE_EXPELLED_FILE, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    case MANAGER_LOOK_AT_TOOLS:
        return fingerprint(plan->config.tools_dir ?: "", true);
    case MANAGER_LOOK_AT_PEERS:
        return fingerprint(NODE_PEERS_FILE, false);
    case MANAGER_LOAD_TOOLS:
        return adopt_tools(plan, err);
    case MANAGER_LOAD_PEERS:
        return adopt_peers(plan, err);
    case MANAGER_ANNOUNCE:
        return announce(server, err);
    case MANAGER_RELOAD:
        systemd_notify("RELOADING=1");
        return adopt_next(plan, err);
    case MANAGER_RELOADED:
        systemd_notify("READY=1");
        return 0;
    case MANAGER_WITHDRAW:
        server_withdraw(server);
        return 0;
    default:
        return error_set(err, EPROTO, "there is no such request");
    }
}
