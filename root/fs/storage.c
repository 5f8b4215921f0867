#include "root/fs/storage.h"

#include <libgen.h>

#include "lib/io.h"
#include "proto/rootless.h"
#include "root/fs/storage_btrfs.h"
#include "root/fs/storage_folders.h"

/* A rootless server may neither set quotas nor remove a subvolume. */
const struct storage *storage_of(const char *folder)
{
    if (is_rootless())
        return &plain_storage;
    return btrfs_storage_of(folder) ?: folder_storage_of(folder);
}

static const struct storage *storage_around(const char *path)
{
    owned_mem char *copy = xstrdup(path);
    return storage_of(dirname(copy));
}

int storage_make(const char *path, struct error *err)
{
    if (storage_around(path)->make(path, err) < 0)
        return error_result(err);

    owned_fd int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fchmod(folder, 0700) < 0)
        return error_errno(err, "make the sandbox's folder");
    return take_fd(&folder);
}

int storage_remove(const char *path)
{
    return storage_around(path)->remove(path);
}

uint32_t storage_quota_id(const char *path)
{
    const struct storage *storage = storage_around(path);
    return storage->quota_kind ? storage->quota_id(path) : 0;
}
