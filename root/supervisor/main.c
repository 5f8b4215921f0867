/*
 * The supervisor: the one part of Hutch that keeps root's powers.
 *
 * It forks for each request and keeps no state, because cgroups, sockets and folders say all there
 * is to know. So a slow request delays no other, and a restarted supervisor has only to thaw what
 * the last one had frozen.
 */
#include <linux/securebits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/folders.h"
#include "proto/images.h"
#include "proto/services.h"
#include "proto/settings.h"
#include "root/fs/caps.h"
#include "root/fs/jail_call.h"
#include "root/fs/mounts.h"
#include "root/fs/storage_btrfs.h"
#include "root/supervisor/confined/meter/meter.h"
#include "root/supervisor/confined/watchdog/watchdog.h"
#include "root/supervisor/launch.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/lifecycle.h"
#include "root/supervisor/monitor.h"
#include "root/supervisor/service_jail.h"
#include "root/supervisor/snapshot/requests.h"
#include "root/supervisor/snapshot/retention.h"

#define REQUEST_SECONDS 5
/* Tidying follows each death of a helper, so one that dies of tidying must not make us spin. */
#define TIDY_PAUSE_MS 50
#define URGENT_NICENESS (-10)

/*
 * For namespaces and mounts; for id maps, and ending a guest; for jails; and from
 * CAP_CHOWN on for snapshots and overlays, which copy files up and make whiteouts with the powers
 * of whoever mounted them.
 */
static const uint64_t capabilities = CAP(SYS_ADMIN) | CAP(SETUID) | CAP(SETGID) | CAP(SYS_PTRACE) |
                                     CAP(KILL) | CAP(SYS_CHROOT) | CAP(CHOWN) | CAP(DAC_OVERRIDE) |
                                     CAP(DAC_READ_SEARCH) | CAP(FOWNER) | CAP(FSETID) | CAP(MKNOD) |
                                     CAP(SETFCAP);

static int send_json(int peer, const json_t *value, struct error *err)
{
    owned_buffer struct buffer text = { 0 };
    json_add(&text, value);
    for (size_t sent = 0; sent < text.size; sent += PIECE_LIMIT) {
        if (piece_send(peer, text.data + sent, MIN(PIECE_LIMIT, text.size - sent)) < 0)
            return error_set(err, ECANCELED, "the worker has gone");
    }
    return 0;
}

static int send_images(const struct context *context, struct error *err)
{
    json_auto_t *result = json_pack("{so}", "images", images_list(context->host->images));
    return send_json(context->peer, result, err);
}

static void add_folders(const char *parent, json_t *folders)
{
    owned_dir DIR *dir = dir_open(AT_FDCWD, parent);
    struct stat info;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if ((sandbox_id_valid(entry->d_name) || snapshot_id_valid(entry->d_name)) &&
            fstatat(dirfd(dir), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            json_set_text(folders, entry->d_name, timestamp_of(info.st_mtim).text);
    }
}

static int send_folders(const struct context *context, struct error *err)
{
    json_auto_t *folders = json_object();
    add_folders(SANDBOXES_DIR, folders);
    add_folders(LAYERS_DIR, folders);
    return send_json(context->peer, folders, err);
}

static void tidy(bool wait)
{
    layers_collect();
    layers_empty_trash(wait);
}

static int tidy_thoroughly(const struct context *context, struct error *err)
{
    (void)context, (void)err;
    tidy(true);
    return 0;
}

static const struct service {
    request_handler *run;
    bool makes_layer; /* or must wait for whoever does */
    bool frees_layers;
    bool for_root; /* and not for the workers */
} services[SUPERVISOR_OP_COUNT] = {
    [SUPERVISOR_CREATE] = { lifecycle_create },
    [SUPERVISOR_START] = { lifecycle_start },
    [SUPERVISOR_STOP] = { lifecycle_stop },
    [SUPERVISOR_DESTROY] = { lifecycle_destroy, .frees_layers = true },
    [SUPERVISOR_ADJUST] = { lifecycle_adjust },
    [SUPERVISOR_MEASURE] = { lifecycle_measure },
    [SUPERVISOR_PAUSE] = { lifecycle_pause },
    [SUPERVISOR_RESUME] = { lifecycle_resume },
    [SUPERVISOR_SNAPSHOT] = { snapshot_save, .makes_layer = true },
    [SUPERVISOR_RESTORE] = { snapshot_put_back, .makes_layer = true, .frees_layers = true },
    [SUPERVISOR_DIFF] = { snapshot_send_diff, .frees_layers = true },
    [SUPERVISOR_EXPORT] = { snapshot_send, .frees_layers = true },
    [SUPERVISOR_IMPORT] = { snapshot_receive, .makes_layer = true },
    [SUPERVISOR_WEIGH] = { snapshot_weigh, .makes_layer = true },
    [SUPERVISOR_RELEASE] = { snapshot_release_layer, .makes_layer = true, .frees_layers = true },
    [SUPERVISOR_IMAGES] = { send_images },
    [SUPERVISOR_FOLDERS] = { send_folders },
    [SUPERVISOR_BACKUP] = { backup_serve, .makes_layer = true, .frees_layers = true,
                            .for_root = true },
    [SUPERVISOR_LAY] = { lifecycle_lay },
    [SUPERVISOR_KEEP] = { snapshot_keep, .makes_layer = true },
    [SUPERVISOR_UNPACK] = { lifecycle_unpack },
    [SUPERVISOR_TIDY] = { tidy_thoroughly },
};

static int receive_request(int peer, struct supervisor_request *request, struct error *err)
{
    struct ucred sender;
    socklen_t size = sizeof(sender);
    if (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &sender, &size) < 0)
        return error_errno(err, "identify the sender");
    if (recv(peer, request, sizeof(*request), MSG_TRUNC) != sizeof(*request))
        return error_set(err, EPROTO, "malformed request");
    if (supervisor_request_check(request, err) < 0)
        return error_result(err);

    bool for_root = services[request->op].for_root;
    if (sender.uid != (for_root ? 0 : WORKER_UID))
        return error_set(err, EPROTO, "only %s may ask", for_root ? "root" : "a worker");
    return 0;
}

static int carry_out(const struct host *host, const struct supervisor_request *request, int peer,
                     struct supervisor_reply *reply)
{
    const struct service *service = &services[request->op];
    struct error *err = &reply->error;
    owned_fd int sandbox = -1;
    owned_fd int layer = -1;
    if ((request->sandbox[0] && (sandbox = layers_lock(request->sandbox, err)) < 0) ||
        (service->makes_layer && (layer = layers_lock(request->snapshot.id, err)) < 0))
        return error_result(err);

    /* The worker's own locks died with it, so later requests may have overtaken this one. */
    if (wait_for(peer, 0, 0) & POLLHUP)
        return error_set(err, ECANCELED, "a request was dropped, because its worker has gone");

    owned_mem char *subtree = xformat("%s/%s", request->tenant, request->sandbox);
    return service->run(&(struct context){ host, request, subtree, peer, reply }, err);
}

static void serve(const struct host *host, int peer)
{
    struct supervisor_request request;
    struct supervisor_reply reply = { 0 };

    /* /readyz sends nothing, and only waits for us to hang up. */
    if (!wait_for(peer, POLLIN, deadline_in(REQUEST_SECONDS)) ||
        recv(peer, &request, 1, MSG_PEEK) <= 0)
        return;

    bool understood = receive_request(peer, &request, &reply.error) == 0;
    if (!understood || carry_out(host, &request, peer, &reply) < 0)
        log_warn("%s", reply.error.text);
    else
        reply.error = (struct error){ 0 };
    send(peer, &reply, sizeof(reply), MSG_NOSIGNAL);
    shutdown(peer, SHUT_RDWR);

    if (understood && services[request.op].frees_layers)
        tidy(false);
}

/* True in the child. `endings` is our signalfd for SIGCHLD. */
static bool fork_helper(int endings)
{
    pid_t pid = fork();
    if (pid < 0)
        log_error("fork: %m");
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* or it could work on beneath the next `hutch up` */
        close(LISTEN_FD);
        close(endings);
    }
    return pid == 0;
}

/* Returns whether any was killed. */
static bool reap_helpers(int endings)
{
    struct signalfd_siginfo info;
    read_full(endings, &info, sizeof(info));

    bool killed = false;
    for (int status; waitpid(-1, &status, WNOHANG) > 0;)
        killed |= WIFSIGNALED(status);
    return killed;
}

static int run_supervisor(const struct host *host, struct error *err)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int endings = signalfd(-1, &child, SFD_CLOEXEC);
    if (endings < 0)
        return error_errno(err, "watch for the end of helpers");
    struct pollfd watched[] = { { endings, POLLIN }, { LISTEN_FD, POLLIN } };

    /* A helper that was killed, ours or the last supervisor's, has not cleaned up. */
    for (bool untidy = true;; untidy = watched[0].revents && reap_helpers(endings)) {
        if (untidy && fork_helper(endings)) {
            sleep_ms(TIDY_PAUSE_MS);
            snapshots_thaw_leftovers(&host->cgroups);
            tidy(false);
            _exit(EXIT_SUCCESS);
        }

        poll(watched, COUNT_OF(watched), -1);
        owned_fd int peer = watched[1].revents ? accept4(LISTEN_FD, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (peer >= 0 && fork_helper(endings)) {
            serve(host, peer);
            _exit(EXIT_SUCCESS);
        }
    }
}

static int set_up(struct host *host, struct error *err)
{
    owned_mem char *guest = installed_program("guest");
    host->images = settings.image_dir;
    if (!host->images)
        return error_set(err, EINVAL, "this program is started by `hutch up`");

    tzset(); /* or the first line logged under another root would read its etc/localtime */

    /* Read-only, because a sandbox reaches it as /proc/self/exe, and when rootless may own it. */
    host->guest_program = mount_clone(AT_FDCWD, guest, (struct mount_attr){ MOUNT_ATTR_RDONLY });
    if (host->guest_program < 0)
        return error_errno(err, "open %s", guest);
    if ((host->proc = launch_open_proc()) < 0)
        return error_errno(err, "mount a /proc");
    if (jail_open_program(JAIL_PROGRAM, err) < 0 ||
        jail_open_program(JAIL_ARCHIVE_PROGRAM, err) < 0 || cgroups_recall(&host->cgroups, err) < 0)
        return error_result(err);

    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || caps_keep(capabilities, err) < 0)
        return error_set(err, EPERM,
                         "root lacks capabilities that sandboxes need; run Hutch on "
                         "the host, or give its container those of docs/docker.md");
    return 0;
}

static int run_probe(const struct host *host, struct error *err)
{
    btrfs_enable_quotas(SANDBOXES_DIR);
    return lifecycle_probe(host, err);
}

static int run_meter(const struct host *host, struct error *err)
{
    int monitor = monitor_start(&host->cgroups, err);
    if (monitor < 0)
        return monitor;
    close_range(STDERR_FILENO + 1, (unsigned)monitor - 1, 0);
    close_range((unsigned)monitor + 1, ~0U, 0);
    int parent = service_enter_jail(METER_JAIL, &host->cgroups, err);
    return parent < 0 ? parent : meter_run(&host->cgroups, parent, monitor, err);
}

static int run_watchdog(const struct host *host, struct error *err)
{
    close_range(STDERR_FILENO + 1, ~0U, 0);
    int parent = service_enter_jail(WATCHDOG_JAIL, &host->cgroups, err);
    return parent < 0 ? parent : watchdog_run(&host->cgroups, parent, err);
}

static const struct role {
    const char *option, *name;
    int (*run)(const struct host *host, struct error *err);
    bool urgent; /* sandboxes get far past a limit while it waits for a CPU */
} roles[] = {
    { NULL, "supervisor", run_supervisor },
    { PROBE_MODE, "supervisor", run_probe },
    { METER_MODE, "meter", run_meter, .urgent = true },
    { WATCHDOG_MODE, "watchdog", run_watchdog, .urgent = true },
};

int main(int argc, char **argv)
{
    static struct host host;
    struct error err;

    const struct role *role = roles;
    for (size_t i = 1; i < COUNT_OF(roles) && argc > 1; i++) {
        if (text_equal(argv[1], roles[i].option))
            role = &roles[i];
    }
    settings_load(role->name);
    if (role->urgent)
        setpriority(PRIO_PROCESS, 0, URGENT_NICENESS); /* while we have the capability */
    if (set_up(&host, &err) < 0 || role->run(&host, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        return EXIT_FAILURE;
    }
    _exit(EXIT_SUCCESS); /* a leak checker cannot run with the ids and mounts that a probe leaves */
}
