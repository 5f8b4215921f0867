#include "sandbox/supervisor/usage.h"

#include <linux/magic.h>
#include <search.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "lib/io.h"

#define DEPTH_LIMIT 2048
/* What lies too deep to count must not be free. */
#define TOO_DEEP_CHARGE SANDBOX_DISK_MAX
/* An empty file still takes an inode and a name. */
#define INODE_CHARGE 512

static uint64_t tree_usage(int parent, const char *name, int depth)
{
    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;

    uint64_t used = (uint64_t)info.st_blocks * 512;
    if (!S_ISDIR(info.st_mode))
        return INODE_CHARGE + used / MAX(info.st_nlink, 1);
    if (depth == DEPTH_LIMIT)
        return TOO_DEEP_CHARGE;

    owned_dir DIR *dir = dir_open(parent, name);
    for (struct dirent *entry; dir && used < TOO_DEEP_CHARGE && (entry = dir_next(dir));)
        used += tree_usage(dirfd(dir), entry->d_name, depth + 1);
    return used;
}

static int compare_inodes(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void forget(void *inode)
{
    (void)inode;
}

/* `seen` holds inode numbers, because many processes may share one file. */
static uint64_t deleted_files_usage(pid_t pid, void **seen)
{
    owned_mem char *path = xformat("/proc/%d/fd", pid);
    owned_dir DIR *fds = dir_open(AT_FDCWD, path);
    uint64_t used = 0;

    for (struct dirent *entry; fds && (entry = dir_next(fds));) {
        owned_fd int file = openat(dirfd(fds), entry->d_name, O_PATH | O_CLOEXEC);
        struct stat info;
        struct statfs volume;
        if (file < 0 || fstat(file, &info) < 0 || info.st_nlink > 0 || fstatfs(file, &volume) < 0 ||
            volume.f_type != OVERLAYFS_SUPER_MAGIC)
            continue;

        void *inode = (void *)(uintptr_t)info.st_ino;
        if (!tfind(inode, seen, compare_inodes) && tsearch(inode, seen, compare_inodes))
            used += (uint64_t)info.st_blocks * 512;
    }
    return used;
}

uint64_t usage_measure(const struct cgroups *cgroups, const char *sandbox)
{
    owned_mem char *upper = xformat(SANDBOXES_DIR "/%s/upper", sandbox);
    uint64_t used = tree_usage(AT_FDCWD, upper, 0);

    owned_pids struct pids workload = { 0 };
    cgroup_members(cgroups, sandbox, "work", &workload);

    void *seen = NULL;
    for (size_t i = 0; i < workload.count; i++)
        used += deleted_files_usage(workload.items[i], &seen);
    tdestroy(seen, forget);
    return used;
}
