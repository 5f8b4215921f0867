#include "root/common/state.h"

#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>

#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/key.h"
#include "proto/rootless.h"
#include "proto/space.h"

#define NGINX_MEMORY_DIR NGINX_DIR "/memory"

static const struct folder {
    const char *path;
    mode_t mode;
    uid_t owner;
    gid_t group;
    bool in_memory; /* it works on a full disk, and a mount of it shows no path of the host */
} folders[] = {
    { SECRETS_DIR, 0700, 0, 0 },
    { SANDBOXES_DIR, 0700, 0, 0 },
    { LAYERS_DIR, 0700, 0, 0 },
    { RELEASED_DIR, 0750, 0, BACKEND_GID },
    { TRASH_DIR, 0700, 0, 0 },
    { DATABASE_DIR, 0700, WORKER_UID, BACKEND_GID },
    { HISTORY_DIR, 0700, WORKER_UID, BACKEND_GID },
    { REDIS_DIR, 0700, REDIS_UID, BACKEND_GID },
    { RUN_DIR, 0755, 0, 0 },
    { NGINX_DIR, 0700, NGINX_UID, NGINX_GID },
    { NGINX_MEMORY_DIR, 0700, NGINX_UID, NGINX_GID, true },
    { BASIC_AUTH_DIR, 0750, WORKER_UID, NGINX_GID, true },
    { GUESTS_DIR, 0750, 0, BACKEND_GID },
    { METER_DIR, 0700, 0, 0 },
    { SHORTAGE_DIR, 0755, 0, 0, true },
    { STAGING_DIR, 0755, 0, 0 },
    { WORKER_DISK_DIR, 0700, WORKER_UID, BACKEND_GID },
    { WORKER_DIR, 0700, WORKER_UID, BACKEND_GID, true },
    { HISTORY_DUE_DIR, 0770, WORKER_UID, BACKEND_GID, true },
    { MANIFESTS_DIR, 0750, 0, BACKEND_GID },
    { RELAY_DIR, 0700, RELAY_UID, BACKEND_GID },
    { POLICY_DIR, 0750, WORKER_UID, BACKEND_GID, true },
    { EGRESS_DIR, 0755, 0, 0, true },
    { REDIS_RUN_DIR, 0750, REDIS_UID, BACKEND_GID },
    { REDIS_MEMORY_DIR, 0750, REDIS_UID, BACKEND_GID, true },
};

static int refuse_folder(const char *path, struct error *err)
{
    return error_set(err, errno,
                     "cannot use %s as the state folder (%m); give another with --state-dir", path);
}

int state_stamp(struct error *err)
{
    owned_mem char *stamp = xformat("%s%d\n", is_rootless() ? ROOTLESS_STAMP : "", STATE_FORMAT);
    return file_store(STATE_DIR "/format", stamp, 0644, err);
}

/* A folder is taken over only if nothing in it would be overwritten. */
static int take_over(const char *path, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (access(folders[i].path, F_OK) == 0)
            return error_set(err, EEXIST,
                             "%s holds a \"%s\" that is not Hutch's; give an empty folder "
                             "with --state-dir",
                             path, folders[i].path + sizeof(STATE_DIR));
    }

    if (state_stamp(err) == 0)
        return 0;
    errno = err->code;
    return refuse_folder(path, err);
}

int state_check(const char *job, const char *path, struct error *err)
{
    owned_plan struct plan plan = { .entries = json_object() };
    plan_entry_set(plan.entries, GIVEN_STATE_DIR, path);
    if (plan_make(job, &plan, &plan, err) < 0)
        return error_result(err);
    if (plan_get(&plan, PLAN_UNSTAMPED))
        return STAMP_NONE;
    return plan_get(&plan, PLAN_OLD_STAMP) ? STAMP_OLD : STAMP_CURRENT;
}

int state_bind(const char *path, struct error *err)
{
    if (make_path(HOST_RUN_DIR, 0755) < 0 || make_path(STATE_DIR, 0755) < 0 ||
        make_path(ID_CLAIMS_DIR, 0700) < 0)
        return error_set(err, errno, "cannot write to " HOST_RUN_DIR " (%m); make /run writable");

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
        mount(path, STATE_DIR, NULL, MS_BIND | MS_REC, NULL) < 0)
        return error_set(err, errno,
                         "cannot make a mount namespace (%m); run Hutch on the host or in "
                         "a container with the privileges of docs/docker.md");
    return 0;
}

int state_lock(const char *given, char **path, struct error *err)
{
    if (make_path(given, 0755) < 0 || !(*path = realpath(given, NULL)))
        return refuse_folder(given, err);

    struct stat info;
    owned_fd int dir = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || fstat(dir, &info) < 0 || access(*path, W_OK) < 0)
        return refuse_folder(*path, err);
    int64_t sudoer = 0;
    parse_count(getenv("SUDO_UID") ?: "", &sudoer);
    if ((info.st_mode & S_IWOTH) || (info.st_uid != 0 && info.st_uid != sudoer))
        return error_set(err, EPERM,
                         "other users can write to %s; give a private folder with --state-dir",
                         *path);
    if (flock(dir, LOCK_EX | LOCK_NB) < 0)
        return error_set(err, EBUSY,
                         "another Hutch is using %s; stop it, or give another folder with "
                         "--state-dir",
                         *path);
    return take_fd(&dir);
}

int state_open(const char *given, char **path, struct error *err)
{
    struct stat info;
    owned_fd int dir = state_lock(given, path, err);
    int stamp = dir < 0 ? dir : state_check(JOB_CHECK_FOR_UP, *path, err);
    if (stamp < 0 || state_bind(*path, err) < 0 ||
        (stamp == STAMP_NONE && take_over(*path, err) < 0) ||
        (stamp == STAMP_OLD && state_stamp(err) < 0))
        return error_result(err);

    /* The services pass through it to their own folders. */
    if (fstat(dir, &info) < 0 || fchmod(dir, (info.st_mode | 0111) & ~S_IWGRP) < 0)
        return refuse_folder(*path, err);
    take_fd(&dir);
    return 0;
}

/* For a folder that was restored from a backup with other owners. */
static void give_contents(int parent, const char *name, const struct folder *folder)
{
    owned_dir DIR *dir = dir_open(parent, name);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        give_contents(dirfd(dir), entry->d_name, folder);
        if (fchownat(dirfd(dir), entry->d_name, folder->owner, folder->group, AT_SYMLINK_NOFOLLOW) <
            0)
            return; /* its owner will say what it cannot open */
    }
}

static int furnish(const struct folder *folder)
{
    struct stat info;
    if (make_path(folder->path, 0700) < 0 || stat(folder->path, &info) < 0)
        return -1;
    if (folder->in_memory &&
        mount("tmpfs", folder->path, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return -1;
    if (folder->owner != 0 && info.st_uid != folder->owner)
        give_contents(AT_FDCWD, folder->path, folder);
    return chown(folder->path, folder->owner, folder->group) < 0
               ? -1
               : chmod(folder->path, folder->mode);
}

static int make_spare_file(const char *key_name, struct error *err)
{
    owned_mem char *path = xformat(SPARE_FILE_FORMAT, key_name);
    return file_hand_over(path, "", WORKER_UID, err);
}

int state_furnish(struct error *err)
{
    if (tree_remove(AT_FDCWD, RUN_DIR) < 0)
        return error_errno(err, "cannot empty run/ in the state folder");

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (furnish(&folders[i]) < 0)
            return error_set(err, errno,
                             "cannot set up %s in the state folder (%m); keep --state-dir on "
                             "ext4, XFS or btrfs, with room to spare",
                             folders[i].path + sizeof(STATE_DIR));
    }

    /* nginx does not start unless it can write this. */
    if (symlink(NGINX_MEMORY_DIR "/nginx.pid", NGINX_DIR "/nginx.pid") < 0)
        return error_errno(err, "set up run/nginx in the state folder");
    return file_hand_over(SANDBOX_LOCK_FILE, "", WORKER_UID, err)
               ?: make_spare_file(OPERATOR_KEY_NAME, err) ?: make_spare_file(AGENT_KEY_NAME, err);
}

int state_furnish_one(const char *path, struct error *err)
{
    const struct folder *folder = folders;
    while (!text_equal(folder->path, path))
        folder++;
    if (furnish(folder) < 0)
        return error_errno(err, "set up %s/ in the state folder", path + sizeof(STATE_DIR));
    return 0;
}
