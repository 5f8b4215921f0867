#include "sandbox/supervisor/usage.h"

#include <linux/magic.h>
#include <search.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "lib/io.h"
#include "sandbox/supervisor/quota.h"

#define DEPTH_LIMIT 512
/* An empty file still takes an inode and a name. */
#define LEAST_CHARGE (4 * KIB)

static void add_tree(int parent, const char *name, int depth, struct usage *usage)
{
    struct stat info;
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;

    uint64_t sharers = S_ISDIR(info.st_mode) ? 1 : MAX(info.st_nlink, 1);
    usage->bytes += MAX(LEAST_CHARGE, (uint64_t)info.st_blocks * 512 / sharers);
    if (!S_ISDIR(info.st_mode))
        return;

    owned_dir DIR *dir = depth < DEPTH_LIMIT ? dir_open(parent, name) : NULL;
    usage->too_deep |= depth == DEPTH_LIMIT;
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        add_tree(dirfd(dir), entry->d_name, depth + 1, usage);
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
static uint64_t deleted_files_usage(pid_t pid, const char *links, void **seen)
{
    owned_mem char *path = xformat("/proc/%d/%s", pid, links);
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

struct usage usage_measure(const struct cgroups *cgroups, const char *place)
{
    int64_t charged = quota_usage(quota_project(SANDBOXES_DIR, basename(place)));
    if (charged >= 0)
        return (struct usage){ .bytes = (uint64_t)charged };

    owned_mem char *upper = xformat(SANDBOXES_DIR "/%s/upper", basename(place));
    struct usage usage = { 0 };
    add_tree(AT_FDCWD, upper, 0, &usage);

    owned_pids struct pids workload = { 0 };
    cgroup_members(cgroups, place, "work", &workload);

    void *seen = NULL;
    for (size_t i = 0; i < workload.count; i++) {
        usage.bytes += deleted_files_usage(workload.items[i], "fd", &seen);
        usage.bytes += deleted_files_usage(workload.items[i], "map_files", &seen);
    }
    tdestroy(seen, forget);
    return usage;
}
