#include "root/supervisor/service_jail.h"

#include <libgen.h>
#include <sched.h>
#include <sys/pidfd.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/rootless.h"
#include "proto/space.h"
#include "root/fs/caps.h"
#include "root/fs/mounts.h"

static int bind_writable(const char *path, struct error *err)
{
    return mount(path, path + 1, NULL, MS_BIND, NULL) < 0 ? error_errno(err, "bind %s", path) : 0;
}

static bool parent_is_cgroup(const char *folder)
{
    owned_mem char *path = xformat("%s/../cgroup.procs", folder);
    return access(path, F_OK) == 0;
}

/* The groups above the instance's own are read-only. Their limits bound the sandboxes too. */
static int show_hierarchy(const char *root, struct error *err)
{
    if (access(root + 1, F_OK) == 0)
        return 0;

    owned_mem char *top = xstrdup(root);
    while (parent_is_cgroup(top))
        dirname(top);
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    if (make_path(top + 1, 0755) < 0 || mount(top, top + 1, NULL, MS_BIND | MS_REC, NULL) < 0 ||
        mount_setattr(AT_FDCWD, top + 1, AT_RECURSIVE, &read_only, sizeof(read_only)) < 0)
        return error_errno(err, "bind %s", top);
    return bind_writable(root, err);
}

/*
 * It is a new one, because the host's may hide other users' processes. All but the processes is
 * the host's, which a container may have replaced, and is read-only.
 */
static int show_proc(struct error *err)
{
    if (mount_new("proc", "proc", MOUNT_INERT, NULL, err) < 0)
        return error_result(err);

    owned_dir DIR *proc = dir_open(AT_FDCWD, "proc");
    for (struct dirent *entry; proc && (entry = dir_next(proc));) {
        owned_mem char *path = xformat("/proc/%s", entry->d_name);
        if (entry->d_type != DT_LNK && !parse_count(entry->d_name, &(int64_t){ 0 }) &&
            access(path, F_OK) == 0 && bind_read_only(path, path + 1, err) < 0)
            return error_result(err);
    }
    return proc ? 0 : error_errno(err, "list /proc");
}

static int show_meters_files(struct error *err)
{
    if (mkdir(&SHORTAGE_DIR[1], 0755) < 0)
        return error_errno(err, "make the meter's root");
    if (bind_writable(SHORTAGE_DIR, err) < 0 || bind_folder(METER_DIR, &METER_DIR[1], err) < 0 ||
        bind_folder(GUESTS_DIR, &GUESTS_DIR[1], err) < 0 ||
        bind_file(RESERVE_FILE, &RESERVE_FILE[1], err) < 0)
        return error_result(err);
    return make_read_only("proc", err);
}

static int enter(enum service_jail jail, const struct cgroups *cgroups, struct error *err)
{
    if (mount_new_root(STAGING_DIR, MOUNT_INERT, err) < 0)
        return error_result(err);

    /* On v2 with nsdelegate, a cgroup namespace keeps it from moving the host's processes. */
    if (unshare(CLONE_NEWNET | CLONE_NEWCGROUP) < 0 || make_path(&RUN_DIR[1], 0755) < 0 ||
        mknod(&SUPERVISOR_LOCK_FILE[1], S_IFREG, 0) < 0)
        return error_errno(err, "make a jail");

    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        if (show_hierarchy(cgroups->root[i], err) < 0)
            return error_result(err);
    }
    if (show_proc(err) < 0 || bind_writable(SUPERVISOR_LOCK_FILE, err) < 0 ||
        bind_file(AUDIT_PIPE, &AUDIT_PIPE[1], err) < 0 ||
        (jail == METER_JAIL && show_meters_files(err) < 0) || make_read_only(".", err) < 0 ||
        mount_as_root(err) < 0 || caps_become(NOBODY_UID, NOBODY_UID, err) < 0)
        return error_result(err);

    /* The first is for the files that the jail shows. */
    return caps_set(CAP(DAC_OVERRIDE) | (jail == WATCHDOG_JAIL ? CAP(KILL) : 0), err);
}

int service_enter_jail(enum service_jail jail, const struct cgroups *cgroups, struct error *err)
{
    /* First, because after the change of ids nothing tells us of the parent's death. */
    owned_fd int parent = pidfd_open(getppid(), 0);
    owned_fd int lock_file = open(SUPERVISOR_LOCK_FILE, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (parent < 0 || lock_file < 0)
        return error_errno(err, "prepare to outlive `hutch up`");

    /* That root is an ordinary user, who may not mount a /proc of the host's processes. */
    return !is_rootless() && enter(jail, cgroups, err) < 0 ? error_result(err) : take_fd(&parent);
}
