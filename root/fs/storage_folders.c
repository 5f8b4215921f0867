#include "root/fs/storage_folders.h"

#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/quota.h>
#include <sys/syscall.h>

#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"

/* Far above the ids that people and container runtimes give out. */
#define FIRST_PROJECT 0x70000000U
#define PROJECT_COUNT 0x0fff0000U
#define CANDIDATES 8

static int make_folder(const char *path, struct error *err)
{
    return mkdir(path, 0700) < 0 ? error_errno(err, "make the sandbox's folder") : 0;
}

static int remove_folder(const char *path)
{
    return tree_remove(AT_FDCWD, path);
}

const struct storage plain_storage = { .make = make_folder, .remove = remove_folder };

static int control(int volume, int command, uint32_t project, void *data)
{
    return (int)syscall(SYS_quotactl_fd, volume, QCMD((unsigned)command, PRJQUOTA), project, data);
}

static int read_quota(int volume, uint32_t project, struct quota *quota)
{
    /* XFS has no record of a project with neither files nor limits. */
    struct dqblk record = { 0 };
    if (control(volume, Q_GETQUOTA, project, &record) < 0 && errno != ENOENT)
        return -1;

    *quota = (struct quota){ .used = { record.dqb_curspace, record.dqb_curinodes },
                             .limit = { record.dqb_bhardlimit * KIB, record.dqb_ihardlimit } };
    return 0;
}

static int set_quota(int volume, uint32_t project, const uint64_t limit[QUOTA_UNITS])
{
    struct dqblk record = { .dqb_bhardlimit = limit[QUOTA_BYTES] / KIB,
                            .dqb_ihardlimit = limit[QUOTA_FILES],
                            .dqb_valid = QIF_LIMITS };
    return control(volume, Q_SETQUOTA, project, &record);
}

/* The project that new files in the folder get. */
static uint32_t inherited_project(int dir, const char *path)
{
    owned_fd int folder = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct fsxattr attributes;
    if (folder < 0 || ioctl(folder, FS_IOC_FSGETXATTR, &attributes) < 0)
        return 0;
    return attributes.fsx_xflags & FS_XFLAG_PROJINHERIT ? attributes.fsx_projid : 0;
}

/* It depends on the inode, so a copy that kept its project ids is not taken for the original. */
static uint32_t first_candidate(int folder, const char *path)
{
    struct stat info = { 0 };
    fstat(folder, &info);
    owned_mem char *key = xformat("%ju/%s", (uintmax_t)info.st_ino, basename(path));
    return FIRST_PROJECT + (uint32_t)(text_hash(key) % PROJECT_COUNT);
}

static int join_project(int folder, uint32_t project, struct error *err)
{
    struct fsxattr attributes;
    if (ioctl(folder, FS_IOC_FSGETXATTR, &attributes) < 0)
        return error_errno(err, "read the attributes of the sandbox's folder");

    attributes.fsx_projid = project;
    attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
    if (ioctl(folder, FS_IOC_FSSETXATTR, &attributes) < 0)
        return error_errno(err, "give the sandbox's folder a quota project");
    return 0;
}

static int make_project(const char *path, struct error *err)
{
    if (make_folder(path, err) < 0)
        return error_result(err);

    owned_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    uint32_t first = first_candidate(folder, path);
    for (uint32_t project = first; project < first + CANDIDATES; project++) {
        struct quota quota;
        if (read_quota(folder, project, &quota) < 0)
            return error_errno(err, "read the disk quota of project %u", project);
        if (quota.used[QUOTA_FILES] == 0)
            return join_project(folder, project, err);
    }
    return error_set(err, EEXIST, "the quota projects from %u on are taken; try again", first);
}

static uint32_t own_project(const char *path)
{
    owned_fd int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    uint32_t project = inherited_project(folder, ".");
    bool own = project - first_candidate(folder, path) < CANDIDATES;
    return own && inherited_project(folder, "upper") == project ? project : 0;
}

static const struct storage project_storage = {
    .make = make_project,
    .remove = remove_folder,
    .quota_kind = "project quotas",
    .limits_files = true,
    .quota_id = own_project,
    .read_quota = read_quota,
    .set_quota = set_quota,
};

/* Projects do not nest, so one that the operator gave the state folder is left in charge. */
const struct storage *folder_storage_of(const char *folder)
{
    owned_fd int volume = open(folder, O_PATH | O_CLOEXEC);
    struct fs_quota_statv state = { .qs_version = FS_QSTATV_VERSION1 };
    bool enforced = control(volume, Q_XGETQSTATV, 0, &state) == 0 &&
                    (state.qs_flags & FS_QUOTA_PDQ_ENFD) && inherited_project(volume, ".") == 0;
    return enforced ? &project_storage : &plain_storage;
}
