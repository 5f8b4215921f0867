#include "root/fs/usage.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "root/fs/jail_call.h"
#include "root/fs/quota.h"

/* A job can fail only for want of memory or processes, which passes. */
#define ATTEMPTS 50
#define PAUSE_MS 100

struct tally {
    const struct usage_walk *walk;
    struct usage usage;
    struct tree_weight weight;
    dev_t mount;  /* the device of a host folder, or 0 for the sandbox's own files */
    json_t *seen; /* the inode numbers of deleted files, because many processes may share one */
};

static int measure_tree(struct tally *tally, int parent, const char *tree, struct error *err)
{
    struct measure_job job = { .one_device = tally->mount };
    owned_jail_call struct jail_call call = jail_call_of("measure", &job, sizeof(job));
    struct stat top;
    if (fstatat(parent, tree, &top, 0) < 0 || top.st_nlink == 0)
        return 0; /* it has been removed */
    if (jail_show(&call, "tree", parent, tree, err) < 0 || jail_call_start(&call, err) < 0)
        return error_result(err);

    struct pollfd watched[] = { { call.process, POLLIN }, { tally->walk->asker } };
    if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && watched[1].revents)
        return 0;
    if (jail_call_wait(&call, err) < 0)
        return error_result(err);
    tally->weight = job.weight;
    tally->usage.too_deep = job.too_deep;
    return 0;
}

static int add_tree(struct tally *tally, int parent, const char *tree, struct error *err)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (measure_tree(tally, parent, tree, err) == 0)
            return 0;
        sleep_ms(PAUSE_MS);
    }
    tally->usage.too_deep = true;
    return error_prefix(err, "measure the files of %s", tally->walk->subtree);
}

static bool lies_in_tree(const struct tally *tally, int file, const struct stat *info)
{
    struct statfs volume;
    return tally->mount ? info->st_dev == tally->mount
                        : fstatfs(file, &volume) == 0 && volume.f_type == OVERLAYFS_SUPER_MAGIC;
}

static void add_deleted_files(struct tally *tally, int task, const char *links)
{
    owned_dir DIR *fds = dir_open(task, links);
    for (struct dirent *entry; fds && (entry = dir_next(fds));) {
        owned_fd int file = openat(dirfd(fds), entry->d_name, O_PATH | O_CLOEXEC);
        struct stat info;
        if (file < 0 || fstat(file, &info) < 0)
            continue;

        owned_mem char *inode = xformat("%ju", (uintmax_t)info.st_ino);
        if (S_ISSOCK(info.st_mode)) {
            owned_mem char *details = xformat("fdinfo/%s", entry->d_name);
            tally->usage.in_flight |= file_number(task, details, "scm_fds:") > 0;
        } else if (info.st_nlink == 0 && lies_in_tree(tally, file, &info) &&
                   !json_object_get(tally->seen, inode)) {
            json_set_flag(tally->seen, inode, true);
            tree_weight_add(&tally->weight, &info);
        }
    }
}

static void add_group(struct tally *tally, const char *group)
{
    owned_pids struct pids processes = { 0 };
    cgroup_members(tally->walk->cgroups, tally->walk->subtree, group, &processes);
    for (size_t i = 0; i < processes.count && !wait_for(tally->walk->asker, 0, 0); i++) {
        owned_mem char *path = xformat("/proc/%d", processes.items[i]);
        owned_fd int task = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        add_deleted_files(tally, task, "fd");
        add_deleted_files(tally, task, "map_files");
    }
}

int usage_walk(const struct usage_walk *walk, struct usage *usage, struct error *err)
{
    owned_mem char *upper = xformat("%s/upper", walk->folder);
    struct stat info;
    bool is_mount = walk->mount >= 0 && fstat(walk->mount, &info) == 0;
    int64_t charged = is_mount ? -1 : quota_usage(walk->folder);
    if (charged >= 0) {
        *usage = (struct usage){ .bytes = (uint64_t)charged };
        return 0;
    }

    json_auto_t *seen = json_object();
    struct tally tally = { .walk = walk, .seen = seen, .mount = is_mount ? info.st_dev : 0 };
    int status = add_tree(&tally, walk->mount, is_mount ? "." : upper, err);
    add_group(&tally, "guest"); /* which keeps the output of jobs in files without a name */
    add_group(&tally, "work");
    *usage = tally.usage;
    usage->bytes = tally.weight.bytes;
    usage->inodes = tally.weight.inodes;
    return status;
}

struct usage usage_measure(const struct cgroups *cgroups, const char *subtree, const char *folder)
{
    struct usage usage;
    struct error err;
    if (usage_walk(&(struct usage_walk){ cgroups, subtree, folder, -1, -1 }, &usage, &err) < 0)
        log_warn("%s", err.text);
    return usage;
}
