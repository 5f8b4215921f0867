/*
 * The script writes to an overlay, which is then flattened into a whole image. The build has
 * a state folder of its own, in memory, so that a sandbox's proxy, cgroups and meter serve it too.
 */
#include "root/image/build.h"

#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/send_fd.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/images.h"
#include "proto/services.h"
#include "root/common/cgroup_roots.h"
#include "root/common/job_io.h"
#include "root/common/process.h"
#include "root/fs/ids.h"
#include "root/image/meter.h"
#include "root/image/sandbox/script.h"

struct build {
    struct plan plan; /* the answer to JOB_BUILD */
    struct recipe recipe;
    struct sandbox_limits limits;
    const char *base, *draft; /* absolute paths */
    struct id_range range;

    struct cgroup_roots roots;
    struct cgroup_fds group_fds;
    pid_t builder;
    int channel; /* the builder sends the proxy's port, we say when to begin, and it reports */
    int output;
};

static void build_end(struct build *build)
{
    /* It is PID 1, so once it has been reaped nothing of the script is left. */
    if (build->builder > 0 && kill(build->builder, SIGKILL) == 0)
        waitpid(build->builder, NULL, 0);
    processes_stop();
    drop_fd(&build->channel);
    drop_fd(&build->output);

    struct error err;
    const struct cgroups *cgroups = &build->roots.cgroups;
    cgroup_close_fds(&build->group_fds);
    if (cgroups->root[0] && cgroup_destroy(cgroups, BUILD_SUBTREE, &err) < 0)
        complain(err.text);
    if (cgroup_roots_remove(&build->roots, &err) < 0)
        complain(err.text);
    plan_release(&build->plan);
}

static int make_cgroups(struct build *build, struct error *err)
{
    /* The kernel keeps any that holds a process. */
    const char *entry;
    json_t *path;
    json_object_foreach (build->plan.entries, entry, path) {
        if (text_after(entry, PLAN_STALE_CGROUP))
            rmdir(json_text(path));
    }

    const struct cgroups *cgroups = &build->roots.cgroups;
    owned_mem char *name = xformat(BUILD_CGROUP_PREFIX "%d", getpid());
    if (cgroup_roots_make(&build->roots, &build->plan, name, err) < 0 ||
        cgroup_create(cgroups, BUILD_SUBTREE, &build->limits, err) < 0)
        return error_result(err);
    return cgroup_open_fds(cgroups, BUILD_SUBTREE, "work", &build->group_fds, err);
}

static int receive_outcome(int channel, struct error *err)
{
    struct error outcome;
    if (recv(channel, &outcome, sizeof(outcome), 0) != sizeof(outcome))
        return error_set(err, EIO, "the build was killed");
    return outcome.code ? error_set(err, outcome.code, "%.600s", outcome.text) : 0;
}

static int start_builder(struct build *build, struct error *err)
{
    int ends[2];
    owned_fd int channel = -1;
    if (socket_pair(SOCK_SEQPACKET, &build->channel, &channel, err) < 0)
        return error_result(err);

    /* A pipe, so that the script never holds our terminal; its own, so that /dev/stderr opens. */
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    build->output = ends[0];
    owned_fd int output = ends[1];
    if (fchown(output, build->range.root, build->range.root) < 0)
        return error_errno(err, "hand over a pipe");

    const unsigned long flags =
        CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | SIGCHLD;
    build->builder = (pid_t)syscall(SYS_clone, flags, NULL, NULL, NULL, NULL);
    if (build->builder < 0)
        return error_set(err, errno, "making namespaces failed (%m); see `hutch doctor`");
    if (build->builder == 0) {
        drop_fd(&build->channel);
        script_run(&build->recipe, &build->group_fds, output, channel);
    }
    return cgroup_note_guest(&build->roots.cgroups, BUILD_SUBTREE, build->builder, err);
}

/* The build's one way out is a relay of its own, which serves only the proxy. */
static int start_proxy(struct build *build, struct error *err)
{
    if (receive_outcome(build->channel, err) < 0)
        return error_result(err);
    owned_fd int listener = receive_fd(build->channel);
    if (listener < 0)
        return error_errno(err, "take the proxy's port from the build");

    const struct service_spec proxy = {
        "the proxy",
        &relay_program,
        CHOICES("hutch-relay", BUILD_PROXY_MODE),
        RELAY_SETTINGS,
        .uid = RELAY_UID,
        .gid = BACKEND_GID,
        .descriptors = { &(struct descriptor){ .fd = listener } },
    };
    return process_launch(&proxy, &build->plan, err);
}

/* Without redirects, the upper layer holds only whole files, whiteouts and opaque folders. */
static int mount_root(const struct build *build, struct error *err)
{
    /* The mount points are in a layer beneath the base, so that the image gets none. */
    for (const struct script_mount *row = script_mounts; row->target; row++) {
        owned_mem char *path = xformat("%s/points%s", build->draft, row->target);
        if (make_path(path, 0755) < 0)
            return error_errno(err, "make the build's folders");
    }
    if (mkdir(SCRIPT_MOUNTS, 0755) < 0 || mkdir(SCRIPT_ROOT, 0755) < 0 ||
        prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
        return error_errno(err, "prepare the build's overlay");

    owned_fd int user_namespace = ids_map(build->builder, &build->range, err);
    if (user_namespace < 0 || ids_mount_layer(user_namespace, build->base, "base", err) < 0 ||
        ids_mount_layer(user_namespace, build->draft, "own", err) < 0)
        return error_result(err);
    return ids_mount_overlay(&build->range, "base:own/points", OVERLAY_VOLATILE, SCRIPT_ROOT, err);
}

/* Adds to the error of a script that has failed which limits it had run into. */
static int explain_failure(const struct build *build, struct error *err)
{
    const struct cgroups *cgroups = &build->roots.cgroups;
    owned_mem char *memory = cgroup_path(cgroups, CONTROLLER_MEMORY, BUILD_SUBTREE, "work");
    owned_mem char *pids = cgroup_path(cgroups, CONTROLLER_PIDS, BUILD_SUBTREE, "work/pids.events");
    owned_buffer struct buffer text = { 0 };
    buffer_add_text(&text, err->text);

    if (group_oom_kills(memory) > 0)
        buffer_printf(&text, "; a process was killed for lack of memory, and --memory is %s",
                      size_text(build->limits.memory).text);
    if (file_number(AT_FDCWD, pids, "max ") > 0)
        buffer_printf(&text, "; a process could not start, and --pids is %u", build->limits.pids);
    return error_set(err, err->code, "%s", text.data);
}

static int run_script(struct build *build, struct error *err)
{
    if (chdir(STAGING_DIR) < 0)
        return error_errno(err, "enter the folder for the build's mounts");
    if (make_cgroups(build, err) < 0 || start_builder(build, err) < 0 ||
        start_proxy(build, err) < 0 || mount_root(build, err) < 0)
        return error_result(err);

    const struct build_meter meter = {
        .cgroups = &build->roots.cgroups,
        .draft = build->draft,
        .limit = build->limits.disk,
        .reserve = (uint64_t)build->plan.config.disk_reserve,
        .builder = build->builder,
    };
    owned_fd int printed = pump_start(take_fd(&build->output), dup(STDOUT_FILENO), err);
    if (printed < 0)
        return printed;

    send(build->channel, "", 1, MSG_NOSIGNAL);
    int status = build_meter_watch(&meter, build->channel, err);
    kill(build->builder, SIGKILL);
    pump_wait(printed);
    if (status < 0 || build_meter_check(&meter, err) < 0)
        return error_result(err);
    return receive_outcome(build->channel, err) < 0 ? explain_failure(build, err) : 0;
}

/* Gives the relay its CA and policy, and fills EGRESS_DIR as for sandboxes. */
static int furnish(struct build *build, const struct plan *plan, struct error *err)
{
    if (make_path(SECRETS_DIR, 0700) < 0 || make_path(RELAY_DIR, 0755) < 0 ||
        make_path(POLICY_DIR, 0755) < 0 || make_path(EGRESS_DIR, 0755) < 0 ||
        make_path(STAGING_DIR, 0755) < 0)
        return error_errno(err, "make the build's state folder");
    return plan_make(JOB_BUILD, plan, &build->plan, err) ?: plan_write_files(&build->plan, err);
}

static int run_in_namespace(struct build *build, const struct plan *plan,
                            const struct image_draft *draft, struct error *err)
{
    owned_mem char *work = xformat("%s/work", draft->path);
    if (mkdirat(draft->dir, "upper", 0755) < 0 || mkdir(work, 0700) < 0 ||
        make_path(STATE_DIR, 0755) < 0 || make_path(ID_CLAIMS_DIR, 0700) < 0)
        return error_errno(err, "make the build's folders");

    if (ids_claim(work, &build->range, err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", STATE_DIR, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return error_set(err, errno,
                         "cannot make a mount namespace (%m); run this on the host or in a "
                         "container with the privileges of docs/docker.md");

    int status = furnish(build, plan, err) ?: run_script(build, err);
    build_end(build);
    if (chdir("/") < 0 || umount2(STATE_DIR, MNT_DETACH) < 0 ||
        tree_remove(draft->dir, "work") < 0 || tree_remove(draft->dir, "points") < 0)
        return error_errno(err, "clear away the build's overlay");
    ids_sweep();
    return status;
}

static int check_for_secrets(const char *secrets, int draft, struct error *err)
{
    owned_mem char *data = xstrdup(secrets);
    owned_jail_call struct jail_call call = archive_call_of("find-secrets", data, strlen(data));
    return jail_show(&call, "upper", draft, "upper", err) ?: jail_call_run(&call, err);
}

static int flatten(const char *base, int draft, struct error *err)
{
    owned_jail_call struct jail_call call = archive_call_of("flatten-image", NULL, 0);
    owned_fd int rootfs = dir_create(draft, "rootfs", err);
    if (rootfs < 0 || jail_show(&call, "upper", draft, "upper", err) < 0 ||
        jail_show(&call, "base", AT_FDCWD, base, err) < 0 ||
        jail_show(&call, "to", rootfs, ".", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);
    return tree_remove(draft, "upper") < 0 ? error_errno(err, "delete the build's layer") : 0;
}

int build_rootfs(const struct plan *plan, const struct plan *recipe, const json_t *options,
                 const struct image_draft *draft, struct error *err)
{
    const char *secrets = plan_get(recipe, PLAN_SECRETS);
    owned_mem char *base =
        xformat("%s/" IMAGE_BUILDS "/%s/rootfs", draft->folder, plan_get(recipe, PLAN_BASE));
    struct build build = {
        .recipe = { plan_get(recipe, PLAN_SCRIPT), secrets, json_object_get(options, "env") },
        .limits.memory = (uint64_t)json_get_integer(options, "memory"),
        .limits.disk = (uint64_t)json_get_integer(options, "disk"),
        .limits.millicpus = (uint32_t)(json_get_number(options, "cpus") * 1000),
        .limits.pids = (uint32_t)json_get_integer(options, "pids"),
        .base = base,
        .draft = draft->path,
        .channel = -1,
        .output = -1,
    };
    if (run_in_namespace(&build, plan, draft, err) < 0)
        return error_result(err);

    /* A jail can show nothing from the mount namespace that this process has left. */
    owned_fd int dir = open(draft->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (secrets && check_for_secrets(secrets, dir, err) < 0)
        return error_result(err);
    return flatten(base, dir, err);
}
