#include "root/fs/mounts.h"

#include <sched.h>
#include <sys/syscall.h>

#include "lib/io.h"

int mount_new_root(const char *folder, unsigned long flags, struct error *err)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", folder, "tmpfs", flags, "mode=755,size=64k") < 0 || chdir(folder) < 0)
        return error_errno(err, "prepare a mount namespace");
    return 0;
}

int mount_new(const char *type, const char *target, unsigned long flags, const char *options,
              struct error *err)
{
    if (make_path(target, 0755) < 0 || mount(type, target, type, flags, options) < 0)
        return error_errno(err, "mount %s on /%s", type, target);
    return 0;
}

int make_read_only(const char *target, struct error *err)
{
    struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
    if (mount_setattr(AT_FDCWD, target, 0, &read_only, sizeof(read_only)) < 0)
        return error_errno(err, "make /%s read-only", target);
    return 0;
}

int bind_read_only(const char *source, const char *target, struct error *err)
{
    if (mount(source, target, NULL, MS_BIND, NULL) < 0)
        return error_errno(err, "bind %s on /%s", source, target);
    return make_read_only(target, err);
}

int bind_file(const char *source, const char *target, struct error *err)
{
    if (mknod(target, S_IFREG, 0) < 0)
        return error_errno(err, "make /%s", target);
    return bind_read_only(source, target, err);
}

int bind_folder(const char *source, const char *target, struct error *err)
{
    if (make_path(target, 0755) < 0)
        return error_errno(err, "make /%s", target);
    return bind_read_only(source, target, err);
}

int mount_as_root(struct error *err)
{
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return error_errno(err, "switch to the sandbox's root");
    return 0;
}

int mount_clone(int dir, const char *path, struct mount_attr change)
{
    owned_fd int tree = open_tree(dir, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
        return -1;
    return take_fd(&tree);
}
