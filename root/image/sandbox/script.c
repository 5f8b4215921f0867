#include "root/image/sandbox/script.h"

#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/codec.h"
#include "lib/io.h"
#include "lib/loopback.h"
#include "lib/send_fd.h"
#include "lib/shells.h"
#include "lib/text.h"
#include "proto/commands.h"
#include "proto/guest.h"
#include "proto/layout.h"
#include "proto/variables.h"
#include "root/fs/caps.h"
#include "root/fs/confined/devices.h"
#include "root/fs/confined/filter.h"
#include "root/fs/mounts.h"

#define SCRIPT "/dev/build/script"

/* As in a sandbox. */
static const uint64_t capabilities = CAP(CHOWN) | CAP(DAC_OVERRIDE) | CAP(FOWNER) | CAP(FSETID) |
                                     CAP(KILL) | CAP(SETGID) | CAP(SETUID);

/* For the script alone, as are the proxy's. */
static const char *const build_variables[][2] = {
    { "DEBIAN_FRONTEND", "noninteractive" },
    { "PYTHONUNBUFFERED", "1" },
    /* Caches and logs would keep the addresses of the host's mirrors, and take room. */
    { "PIP_NO_CACHE_DIR", "1" },
    { "NPM_CONFIG_CACHE", "/dev/shm/npm" },
};

const struct script_mount script_mounts[] = {
    { "dev", "/dev" },
    { "proc", "/proc" },
    { "secrets", BUILD_SECRETS_DIR, .read_only = true },
    { EGRESS_DIR, GUEST_EGRESS_DIR, .read_only = true },
    { 0 },
};

static int write_file(const char *path, const char *bytes, size_t size, mode_t mode)
{
    owned_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? -1 : write_all(fd, bytes, size);
}

static int write_recipe(const struct recipe *recipe)
{
    if (mkdir("dev/build", 0755) < 0 || mkdir("secrets", 0755) < 0)
        return -1;

    const char *name;
    json_t *encoded;
    json_auto_t *secrets = json_loads(recipe->secrets ?: "{}", 0, NULL);
    json_object_foreach (secrets, name, encoded) {
        owned_mem char *path = xformat("secrets/%s", name);
        owned_buffer struct buffer bytes = { 0 };
        base64_add_decoded(&bytes, json_string_value(encoded), json_string_length(encoded));
        if (write_file(path, bytes.data, bytes.size, 0400) < 0)
            return -1;
    }
    return write_file(&SCRIPT[1], recipe->script, strlen(recipe->script), 0555);
}

static int prepare_mounts(const struct recipe *recipe, struct error *err)
{
    const char *pts = "newinstance,ptmxmode=0666,mode=0620,gid=5,max=64";
    if (mount_new("tmpfs", SCRIPT_MOUNTS, MS_NOSUID, "mode=755", err) < 0)
        return error_result(err);
    if (chdir(SCRIPT_MOUNTS) < 0 || make_path(&GUEST_EGRESS_DIR[1], 0755) < 0 ||
        write_recipe(recipe) < 0)
        return error_errno(err, "prepare the build's script and secrets");
    if (mount_new("tmpfs", "dev/shm", MS_NOSUID | MS_NODEV, "mode=1777", err) < 0 ||
        mount_new("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC, pts, err) < 0)
        return error_result(err);
    return bind_devices(err) ?: mount_new("proc", "proc", MOUNT_INERT, NULL, err);
}

/* The mounts are attached after the switch, when no link of the base can lead to the host. */
static int enter_root(struct error *err)
{
    int trees[COUNT_OF(script_mounts) - 1];
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        const struct script_mount *row = &script_mounts[i];
        struct mount_attr change = { .attr_set = row->read_only ? MOUNT_ATTR_RDONLY : 0 };
        trees[i] =
            open_tree(AT_FDCWD, row->source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
        if (trees[i] < 0 || mount_setattr(trees[i], "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
            return error_errno(err, "prepare %s", row->target);
    }

    /* The overlay came from a more privileged namespace, so it is locked; a bind of it can move. */
    const char *root = "../" SCRIPT_ROOT;
    if (mount(root, root, NULL, MS_BIND, NULL) < 0 || chdir(root) < 0)
        return error_errno(err, "enter the overlay");
    if (mount_as_root(err) < 0)
        return error_result(err);

    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        const char *target = script_mounts[i].target;
        if (move_mount(trees[i], "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
            return error_errno(err, "mount on the base's %s", target);
    }
    return 0;
}

static int confine(const struct recipe *recipe, int output, int *report, struct error *err)
{
    /* This process has the host's environment in its memory, so the script must not trace it. */
    if (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return error_errno(err, "become the build's root");
    if (wait_for(*report, POLLRDHUP, 0))
        return error_set(err, ECANCELED, "the build was given up");
    if (setsid() < 0 || unshare(CLONE_NEWNS) < 0 || sethostname("sandbox", strlen("sandbox")) < 0)
        return error_errno(err, "make a session and a mount namespace");
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) < 0)
        return error_errno(err, "set resource limits");

    if (prepare_mounts(recipe, err) < 0 || enter_root(err) < 0)
        return error_result(err);

    int kept[] = { open("/dev/null", O_RDONLY | O_CLOEXEC), output, output, *report };
    if (descriptors_arrange(kept, COUNT_OF(kept)) < 0)
        return error_errno(err, "arrange the script's descriptors");
    *report = COUNT_OF(kept) - 1;
    if (fcntl(*report, F_SETFD, FD_CLOEXEC) < 0 || close_range(COUNT_OF(kept), ~0U, 0) < 0)
        return error_errno(err, "close the host's descriptors");
    return caps_keep(capabilities, err) ?: filter_install(HOST_UNSEEN, err);
}

/* Stores --env in the image, and returns the script's whole environment or NULL. */
static char **make_environment(const struct recipe *recipe, struct error *err)
{
    json_auto_t *image = image_variables_load();
    json_object_update(image, (json_t *)recipe->env);
    if (json_object_size(recipe->env) > 0 && image_variables_store(image, err) < 0)
        return NULL;

    json_auto_t *variables = json_pack("{ss ss ss ss ss}", "PATH", DEFAULT_PATH, "HOME", "/root",
                                       "USER", "root", "LANG", "C.UTF-8", "TERM", "dumb");
    json_object_update(variables, image);
    json_object_update_new(variables, json_load_file(GUEST_EGRESS_DIR "/env.json", 0, NULL));
    for (size_t i = 0; i < COUNT_OF(build_variables); i++)
        json_set_text(variables, build_variables[i][0], build_variables[i][1]);
    return json_string_vector(variables_as_settings(variables));
}

/* Returns the script's pid. */
static pid_t start_script(const char *text, char **env, struct error *err)
{
    const struct shell *shell = shell_find();
    bool names_interpreter = text_after(text, "#!");
    if (!names_interpreter && !shell)
        return error_set(err, ENOEXEC,
                         "the base has no /bin/sh; begin the script with \"#!\" and a program "
                         "that it has");

    char *direct[] = { SCRIPT, NULL };
    char *by_shell[] = { shell ? (char *)shell->path : NULL, "-e", SCRIPT, NULL };
    char **argv = names_interpreter ? direct : by_shell;

    pid_t pid;
    errno = posix_spawn(&pid, argv[0], NULL, NULL, argv, env);
    if (errno && names_interpreter)
        return error_errno(err, "cannot run the script's \"%.*s\" in the base",
                           (int)strcspn(text, "\n"), text);
    return errno ? error_errno(err, "cannot run %s in the base", argv[0]) : pid;
}

static int run_confined(const struct recipe *recipe, int output, int *report, struct error *err)
{
    if (confine(recipe, output, report, err) < 0)
        return error_result(err);

    char **env = make_environment(recipe, err);
    pid_t script = env ? start_script(recipe->script, env, err) : -1;
    if (script < 0)
        return error_result(err);

    int status = 0;
    for (pid_t ended = 0; ended != script;) {
        if ((ended = wait(&status)) < 0)
            return error_errno(err, "wait for the script");
    }
    if (WIFSIGNALED(status))
        return error_set(err, ECANCELED, "the script was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return error_set(err, ECANCELED, "the script exited with status %d", WEXITSTATUS(status));
    return 0;
}

static void send_outcome(int channel, int status, struct error *outcome)
{
    if (status == 0)
        outcome->code = 0;
    send(channel, outcome, sizeof(*outcome), MSG_NOSIGNAL);
}

/* Returns a socket that listens on the proxy's port. */
static int join_cgroup_and_listen(const struct cgroup_fds *group_fds, struct error *err)
{
    /* The cgroup namespace takes its root from the group that we are in when it is made. */
    if (cgroup_enter(group_fds, err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWCGROUP) < 0)
        return error_errno(err, "make a cgroup namespace");

    int listener = loopback_bring_up() ?: loopback_listen(GUEST_PROXY_PORT);
    return listener < 0 ? error_errno(err, "listen on the build's loopback") : listener;
}

void script_run(const struct recipe *recipe, const struct cgroup_fds *group_fds, int output,
                int channel)
{
    char go;
    struct error outcome = { 0 };
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);

    int listener = join_cgroup_and_listen(group_fds, &outcome);
    send_outcome(channel, listener < 0 ? listener : 0, &outcome);
    if (listener >= 0 && send_fd(channel, listener) == 0 && read(channel, &go, 1) == 1) {
        int status = run_confined(recipe, output, &channel, &outcome);
        send_outcome(channel, status, &outcome);
    }
    _exit(EXIT_SUCCESS);
}
