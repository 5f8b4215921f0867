#include "sandbox/supervisor/layers.h"

#include <limits.h>
#include <sys/fsuid.h>
#include <sys/mount.h>

#include "lib/io.h"
#include "lib/layout.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "sandbox/supervisor/quota.h"

static int sync_folder(const char *path)
{
    owned_fd int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -1 : fsync(fd);
}

int layers_lock(const char *sandbox, struct error *err)
{
    return lock_key(RUN_DIR "/supervisor.lock", sandbox, err);
}

int layers_create(const char *images, const char *sandbox, const char *image, struct error *err)
{
    owned_mem char *home = xformat(SANDBOXES_DIR "/%s", sandbox);
    if (access(home, F_OK) == 0)
        return 0;

    owned_mem char *name = xformat("%s/%s", images, image);
    char target[PATH_MAX] = "";
    const char *build =
        readlink(name, target, sizeof(target) - 1) < 0 ? NULL : text_after(target, "builds/");
    if (!build)
        return error_set(err, ENOPKG,
                         "there is no image named \"%s\"; `make images` builds "
                         "the one named \"default\"",
                         image);

    /* Drafted in the trash, so that a crash leaves nothing to recognise and clean. */
    owned_mem char *draft = xformat(TRASH_DIR "/%s", sandbox);
    if (tree_remove(AT_FDCWD, draft) < 0 || mkdir(draft, 0700) < 0)
        return error_errno(err, "make the sandbox's folder");

    owned_fd int dir = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (dir >= 0 && quota_assign(dir, sandbox, err) < 0)
        return error_result(err);
    if (dir < 0 || mkdirat(dir, "upper", 0755) < 0 || mkdirat(dir, "work", 0700) < 0 ||
        symlinkat(build, dir, "image") < 0 || rename(draft, home) < 0 || fsync(dir) < 0 ||
        sync_folder(SANDBOXES_DIR) < 0)
        return error_errno(err, "make the sandbox's folder");
    return 0;
}

static int mount_overlay(const struct id_range *range, const char *target, bool throwaway,
                         struct error *err)
{
    /* Without redirect_dir a lower folder cannot be renamed. The other two keep layers portable. */
    owned_mem char *options = xformat("lowerdir=image,upperdir=own/upper,workdir=own/work,"
                                      "redirect_dir=on,metacopy=off,index=off%s",
                                      throwaway ? ",volatile" : "");

    /* The overlay makes its own files as the mounter, whom the layer must be able to name. */
    setfsuid(range->root);
    setfsgid(range->root);
    int status = mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options);
    if (status == 0)
        status = access(target, W_OK); /* it falls back to read-only without a word */
    int cause = errno;
    setfsuid(0);
    setfsgid(0);

    if (status < 0 && (cause == ENOSPC || cause == EROFS))
        return error_set(err, ENOSPC, "the state folder's disk is full or read-only; make room");
    if (status < 0)
        return error_set(err, cause,
                         "mounting an overlay failed (%s); load the overlay module, and keep "
                         "--state-dir on ext4, XFS or btrfs",
                         strerror(cause));
    return 0;
}

int layers_mount(const char *images, const char *sandbox, int user_namespace,
                 const struct id_range *range, const char *target, bool throwaway,
                 struct error *err)
{
    owned_mem char *home = xformat(SANDBOXES_DIR "/%s", sandbox);
    owned_mem char *link = xformat("%s/image", home);
    char build[NAME_MAX + 1] = "";
    if (readlink(link, build, sizeof(build) - 1) < 0)
        return error_errno(err, "find the files of %s in the state folder", sandbox);

    owned_mem char *rootfs = xformat("%s/builds/%s/rootfs", images, build);
    if (access(rootfs, F_OK) < 0)
        return error_set(err, ENOENT, "its image build %s is missing; restore it to %s/builds",
                         build, images);

    if (ids_mount_layer(user_namespace, rootfs, "image", err) < 0 ||
        ids_mount_layer(user_namespace, home, "own", err) < 0)
        return error_result(err);
    return mount_overlay(range, target, throwaway, err);
}

int layers_discard(const char *sandbox, struct error *err)
{
    owned_mem char *home = xformat(SANDBOXES_DIR "/%s", sandbox);
    owned_mem char *trash = xformat(TRASH_DIR "/%s", sandbox);
    if (rename(home, trash) < 0 && errno != ENOENT)
        return error_errno(err, "remove the files of %s", sandbox);
    return 0;
}

void layers_empty_trash(const char *sandbox)
{
    owned_dir DIR *trash = dir_open(AT_FDCWD, TRASH_DIR);

    for (struct dirent *entry; trash && (entry = dir_next(trash));) {
        if (sandbox && !text_equal(entry->d_name, sandbox))
            continue;

        /* The lock keeps this away from a draft that is being filled. */
        struct error err;
        owned_fd int lock = layers_lock(entry->d_name, &err);
        if (lock >= 0 && quota_clear(quota_project(TRASH_DIR, entry->d_name), &err) < 0)
            log_warn("%s", err.text);
        if (lock < 0 || tree_remove(dirfd(trash), entry->d_name) < 0)
            log_warn("cannot remove %s from the trash: %m", entry->d_name);
    }
}
