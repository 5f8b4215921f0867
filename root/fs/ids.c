#include "root/fs/ids.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/layout.h"
#include "proto/rootless.h"
#include "root/fs/mounts.h"

/* A claim is nearly always this close to its first choice. Any other is left to lapse. */
#define RELEASE_STEPS 16

static int lock_claims(struct error *err)
{
    return lock_key(HOST_RUN_DIR "/ids.lock", "claims", err);
}

static bool is_held_by(const char *claim, const char *cgroup)
{
    char holder[PATH_MAX] = "";
    return readlink(claim, holder, sizeof(holder) - 1) > 0 && text_equal(holder, cgroup);
}

static bool has_lapsed(const char *claim)
{
    return access(claim, F_OK) < 0 && errno == ENOENT;
}

static uid_t slot_at(const char *cgroup, uid_t step)
{
    return (uid_t)(text_hash(cgroup) % ID_SLOTS + step) % ID_SLOTS;
}

int ids_claim(const char *cgroup, struct id_range *range, struct error *err)
{
    *range = (struct id_range){ 0 };
    if (is_rootless())
        return 0;

    owned_fd int lock = lock_claims(err);
    if (lock < 0)
        return lock;

    for (uid_t step = 0; step < ID_SLOTS; step++) {
        uid_t slot = slot_at(cgroup, step);
        owned_mem char *claim = xformat(ID_CLAIMS_DIR "/%u", slot);
        if (!has_lapsed(claim) && !is_held_by(claim, cgroup))
            continue;

        unlink(claim);
        if (symlink(cgroup, claim) < 0)
            return error_errno(err, "claim host ids in %s", ID_CLAIMS_DIR);
        *range = (struct id_range){ .root = ID_RANGE(slot), .creator = ID_CREATOR(slot) };
        return 0;
    }
    return error_set(err, ERROR_LIMIT_REACHED, "this host already runs %u sandboxes; stop one",
                     ID_SLOTS);
}

void ids_release(const char *cgroup)
{
    for (uid_t step = 0; step < RELEASE_STEPS; step++) {
        owned_mem char *claim = xformat(ID_CLAIMS_DIR "/%u", slot_at(cgroup, step));
        if (!is_held_by(claim, cgroup))
            continue;

        /* Another sandbox may have taken the slot since. */
        owned_fd int lock = lock_claims(&(struct error){ 0 });
        if (lock >= 0 && has_lapsed(claim))
            unlink(claim);
        return;
    }
}

void ids_sweep(void)
{
    struct error ignored;
    owned_fd int lock = lock_claims(&ignored);
    owned_dir DIR *claims = lock < 0 ? NULL : dir_open(AT_FDCWD, ID_CLAIMS_DIR);

    for (struct dirent *entry; claims && (entry = dir_next(claims));) {
        owned_mem char *claim = xformat(ID_CLAIMS_DIR "/%s", entry->d_name);
        if (has_lapsed(claim))
            unlink(claim);
    }
}

static int write_maps(pid_t pid, const char *users, const char *groups, struct error *err)
{
    owned_mem char *path = xformat("/proc/%d", pid);
    owned_fd int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (file_poke(process, "uid_map", users, err) < 0 ||
        file_poke(process, "gid_map", groups, err) < 0)
        return error_result(err);

    int user_namespace = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
    return user_namespace < 0 ? error_errno(err, "open the user namespace") : user_namespace;
}

int ids_map(pid_t pid, const struct id_range *range, struct error *err)
{
    /* A line may not span two of our own map's. */
    const unsigned rest = ID_GAP + ID_GAP_SIZE;
    owned_mem char *map = is_rootless() ? xformat("0 0 1\n1 1 %u\n%u %u %u", ID_GAP - 1, rest, rest,
                                                  ID_RANGE_SIZE - rest)
                                        : xformat("0 %u %u", range->root, ID_RANGE_SIZE);
    return write_maps(pid, map, map, err);
}

int ids_mount_layer(int user_namespace, const char *source, const char *target, struct error *err)
{
    owned_fd int tree = open_tree(AT_FDCWD, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (tree < 0)
        return error_errno(err, "open the layer %s", source);

    struct mount_attr mapping = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = user_namespace };
    if (!is_rootless() && mount_setattr(tree, "", AT_EMPTY_PATH, &mapping, sizeof(mapping)) < 0)
        return error_set(err, errno,
                         "an id-mapped mount failed (%m); keep --state-dir and --image-dir on "
                         "ext4, XFS or btrfs, under Linux 6.1 or later");

    if (mkdir(target, 0700) < 0 ||
        move_mount(tree, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return error_errno(err, "attach the layer %s", source);
    return 0;
}

int ids_mount_overlay(const struct id_range *range, const char *lower, unsigned flags,
                      const char *target, struct error *err)
{
    /* Without an index, the layers stay portable. */
    const char *mode = is_rootless()               ? "userxattr"
                       : flags & OVERLAY_REDIRECTS ? "redirect_dir=on"
                                                   : "redirect_dir=nofollow";
    bool writable = !(flags & OVERLAY_READ_ONLY);
    owned_mem char *options = xformat("lowerdir=%s%s,%s,metacopy=%s,index=off%s", lower,
                                      writable ? ",upperdir=own/upper,workdir=own/work" : "", mode,
                                      flags & OVERLAY_STUBS && !is_rootless() ? "on" : "off",
                                      flags & OVERLAY_VOLATILE ? ",volatile" : "");

    /* The overlay makes its own files as the mounter, whom the layers must be able to name. */
    setfsuid(range->root);
    setfsgid(range->root);
    int status = mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, options);
    if (status == 0 && writable)
        status = access(target, W_OK); /* it falls back to read-only without a word */
    if (status < 0)
        status = error_set(err, errno,
                           "mounting an overlay failed (%m); load the overlay module, and keep "
                           "--state-dir and --image-dir on ext4, XFS or btrfs");
    setfsuid(0);
    setfsgid(0);
    return status;
}

/* A mount takes its map from a user namespace, and only a process can bring one into being. */
static int make_namespace(const char *users, const char *groups, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "make a pipe");
    owned_fd int waiting = ends[0];
    owned_fd int holding = ends[1];

    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid < 0)
        return error_errno(err, "make a user namespace");
    if (pid == 0) {
        drop_fd(&holding);
        wait_for(waiting, POLLIN, NO_DEADLINE);
        _exit(EXIT_SUCCESS);
    }

    int user_namespace = write_maps(pid, users, groups, err);
    drop_fd(&holding);
    waitpid(pid, NULL, 0);
    return user_namespace;
}

int ids_open_folder(int folder, const struct stat *info, uid_t root, uint64_t attributes,
                    struct error *err)
{
    struct mount_attr change = { .attr_set = attributes, .propagation = MS_PRIVATE };
    if (is_rootless()) {
        /* A user may not uncover what a mount hides, and so cannot leave the mounts beneath out. */
        int tree = mount_clone(folder, "", change);
        return tree >= 0 ? tree
                         : error_set(err, errno,
                                     "it cannot be mounted (%m); in rootless mode, give a "
                                     "folder with no mount beneath it");
    }

    owned_mem char *users = xformat("%u %u 1", info->st_uid, root);
    owned_mem char *groups = xformat("%u %u 1", info->st_gid, root);
    owned_fd int user_namespace = make_namespace(users, groups, err);
    if (user_namespace < 0)
        return user_namespace;

    change.attr_set |= MOUNT_ATTR_IDMAP;
    change.userns_fd = user_namespace;
    owned_fd int tree = mount_clone(folder, "", change);
    if (tree < 0)
        return error_set(err, errno,
                         "an id-mapped mount failed (%m); keep the folder on ext4, XFS or btrfs");
    return take_fd(&tree);
}
