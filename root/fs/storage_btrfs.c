#include "root/fs/storage_btrfs.h"

#include <btrfsutil.h>
#include <libgen.h>
#include <linux/btrfs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/rootless.h"
#include "proto/tree_weight.h"
#include "root/fs/jail_call.h"

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* 0 for anything but a subvolume. Its quota group has the same id. */
static uint32_t subvolume_id(const char *path)
{
    owned_fd int folder = open_folder(path);
    uint64_t id = 0;
    if (!is_rootless() && btrfs_util_is_subvolume_fd(folder) == BTRFS_UTIL_OK)
        btrfs_util_subvolume_id_fd(folder, &id);
    return (uint32_t)id;
}

static int make_subvolume(const char *path, struct error *err)
{
    if (btrfs_util_create_subvolume(path, 0, NULL, NULL) != BTRFS_UTIL_OK)
        return error_errno(err, "make the sandbox's folder");
    return 0;
}

static int remove_subvolume(const char *path)
{
    struct btrfs_ioctl_qgroup_create_args group = { .qgroupid = subvolume_id(path) };
    if (!group.qgroupid)
        return tree_remove(AT_FDCWD, path);
    if (btrfs_util_delete_subvolume(path, 0) != BTRFS_UTIL_OK)
        return -1;

    /* Newer kernels refuse this, and remove the quota group themselves. */
    owned_mem char *copy = xstrdup(path);
    owned_fd int parent = open_folder(dirname(copy));
    ioctl(parent, BTRFS_IOC_QGROUP_CREATE, &group);
    return 0;
}

static bool is_btrfs(const char *folder)
{
    struct statfs info;
    return statfs(folder, &info) == 0 && (uint32_t)info.f_type == BTRFS_SUPER_MAGIC;
}

/* The path in /sys of a btrfs's folder of quota groups, which exists while they are on; or NULL. */
static char *groups_folder(int volume)
{
    struct btrfs_ioctl_fs_info_args info = { 0 };
    if (ioctl(volume, BTRFS_IOC_FS_INFO, &info) < 0)
        return NULL;

    owned_buffer struct buffer uuid = { 0 };
    for (size_t i = 0; i < sizeof(info.fsid); i++)
        buffer_printf(&uuid, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", info.fsid[i]);
    return xformat("/sys/fs/btrfs/%s/qgroups", uuid.data);
}

static int open_in_groups(int volume, const char *name)
{
    owned_mem char *groups = groups_folder(volume);
    owned_mem char *path = groups ? xformat("%s/%s", groups, name) : NULL;
    return path ? open_folder(path) : -1;
}

static int read_quota(int volume, uint32_t subvolume, struct quota *quota)
{
    owned_mem char *name = xformat("0_%u", subvolume);
    owned_fd int group = open_in_groups(volume, name);
    if (group < 0)
        return -1;

    /* Until the next commit, what was written is only reserved. */
    *quota = (struct quota){
        .used = { file_number(group, "referenced", "") + file_number(group, "rsv_data", "") },
        .limit = { file_number(group, "max_referenced", "") },
    };
    return 0;
}

static int set_quota(int volume, uint32_t subvolume, const uint64_t limit[QUOTA_UNITS])
{
    struct btrfs_ioctl_qgroup_limit_args arguments = {
        .qgroupid = subvolume,
        .lim = { .flags = BTRFS_QGROUP_LIMIT_MAX_RFER,
                 .max_rfer = limit[QUOTA_BYTES] ?: UINT64_MAX },
    };
    return ioctl(volume, BTRFS_IOC_QGROUP_LIMIT, &arguments);
}

/* The kernel may give up counting when a large subvolume is removed. */
static void repair_quotas(int volume)
{
    owned_fd int groups = open_in_groups(volume, ".");
    struct btrfs_ioctl_quota_rescan_args rescan = { 0 };
    if (file_number(groups, "inconsistent", "") &&
        ioctl(volume, BTRFS_IOC_QUOTA_RESCAN_STATUS, &rescan) == 0 && rescan.flags == 0)
        ioctl(volume, BTRFS_IOC_QUOTA_RESCAN, &(struct btrfs_ioctl_quota_rescan_args){ 0 });
}

static const struct storage without_quotas = { .make = make_subvolume, .remove = remove_subvolume };

/* A quota group counts an inode's bytes, and has no limit on their number. */
static const struct storage with_quotas = {
    .make = make_subvolume,
    .remove = remove_subvolume,
    .quota_kind = "quota groups",
    .quota_id = subvolume_id,
    .read_quota = read_quota,
    .set_quota = set_quota,
    .repair_quotas = repair_quotas,
};

const struct storage *btrfs_storage_of(const char *folder)
{
    if (!is_btrfs(folder))
        return NULL;
    owned_fd int volume = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    owned_fd int groups = open_in_groups(volume, ".");
    return groups < 0 ? &without_quotas : &with_quotas;
}

void btrfs_enable_quotas(const char *folder)
{
    if (is_rootless() || !is_btrfs(folder))
        return;
    owned_fd int volume = open_folder(folder);
    owned_fd int root = is_btrfs("/") ? open_folder("/") : -1;
    owned_mem char *ours = groups_folder(volume);
    owned_mem char *hosts = groups_folder(root);

    struct btrfs_ioctl_quota_ctl_args enable = { .cmd = BTRFS_QUOTA_CTL_ENABLE };
    if (!text_equal(ours, hosts))
        ioctl(volume, BTRFS_IOC_QUOTA_CTL, &enable); /* without them, sandboxes are metered */
}

bool storage_can_snapshot(const char *path)
{
    return subvolume_id(path) != 0;
}

int storage_snapshot(const char *source, const char *target)
{
    return btrfs_util_create_snapshot(source, target, 0, NULL, NULL) == BTRFS_UTIL_OK ? 0 : -1;
}

int storage_weigh(const char *snapshot, const char *earlier, uint64_t *added, uint64_t *total,
                  struct error *err)
{
    struct btrfs_util_subvolume_info before = { 0 };
    if (earlier && storage_can_snapshot(earlier))
        btrfs_util_subvolume_info(earlier, 0, &before);

    owned_fd int folder = open_folder(snapshot);
    struct weigh_job job = { .since = before.otransid };
    owned_jail_call struct jail_call call = jail_call_of("weigh", &job, sizeof(job));
    if (jail_show(&call, "tree", folder, "upper", err) < 0 || jail_call_run(&call, err) < 0)
        return error_prefix(err, "measure a btrfs snapshot");
    *added = job.written;

    struct quota quota;
    if (read_quota(folder, subvolume_id(snapshot), &quota) == 0)
        *total = quota.used[QUOTA_BYTES];
    return 0;
}
