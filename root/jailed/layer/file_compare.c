#include "root/jailed/layer/file_compare.h"

#include <sys/param.h>

#include "lib/metadata.h"
#include "lib/text.h"

void comparison_free(struct comparison *comparison)
{
    inode_index_free(&comparison->index);
    json_decref(comparison->verdicts);
}

static bool is_untouched(const struct comparison *comparison, const char *path,
                         const struct dentry *before, const struct dentry *after)
{
    const struct stat *old = &before->info, *new = &after->info;
    if (before->layer != 0 || after->layer != 0)
        return false;
    if (!comparison->keeps_inodes)
        return text_equal(inode_index_find(&comparison->index, new), path);
    return old->st_ino == new->st_ino && old->st_ctim.tv_sec == new->st_ctim.tv_sec &&
           old->st_ctim.tv_nsec == new->st_ctim.tv_nsec;
}

/* So that two large holes take no time. */
static off_t next_data(int fd, off_t offset, off_t size)
{
    off_t found = lseek(fd, offset, SEEK_DATA);
    return found >= 0 ? found : errno == ENXIO ? size : offset;
}

static int contents_differ(int one, int other, off_t size, struct error *err)
{
    static char first[128 * KIB], second[128 * KIB];

    for (off_t at = 0;; at += sizeof(first)) {
        off_t in_one = next_data(one, at, size), in_other = next_data(other, at, size);
        at = MIN(in_one, in_other);
        if (at >= size)
            return 0;

        ssize_t count = pread_full(one, first, sizeof(first), at);
        if (count <= 0 || pread_full(other, second, sizeof(second), at) != count)
            return error_errno(err, "read a file of a layer");
        if (memcmp(first, second, (size_t)count) != 0)
            return 1;
    }
}

static int opened_differ(const struct dentry *before, const struct dentry *after, struct error *err)
{
    owned_fd int old = dentry_open(before, err);
    owned_fd int new = old < 0 ? -1 : dentry_open(after, err);
    json_auto_t *old_attributes = NULL;
    json_auto_t *new_attributes = NULL;
    if (new < 0 || xattrs_read(old, xattr_is_portable, &old_attributes, err) < 0 ||
        xattrs_read(new, xattr_is_portable, &new_attributes, err) < 0)
        return error_result(err);

    if (!json_equal(old_attributes, new_attributes))
        return 1;
    if (!S_ISREG(after->info.st_mode))
        return 0;

    owned_fd int one = dentry_open_contents(before, old, err);
    owned_fd int other = one < 0 ? one : dentry_open_contents(after, new, err);
    return other < 0 ? other : contents_differ(one, other, after->info.st_size, err);
}

static int files_differ(struct comparison *comparison, const struct dentry *before,
                        const struct dentry *after, struct error *err)
{
    const struct stat *old = &before->info, *new = &after->info;
    if (new->st_nlink == 1)
        return opened_differ(before, after, err);

    owned_mem char *pair =
        xformat("%jx:%jx %jx:%jx", (uintmax_t)old->st_dev, (uintmax_t)old->st_ino,
                (uintmax_t) new->st_dev, (uintmax_t) new->st_ino);
    comparison->verdicts = comparison->verdicts ?: json_object();
    if (!json_object_get(comparison->verdicts, pair))
        json_set_integer(comparison->verdicts, pair, opened_differ(before, after, err));
    return (int)json_get_integer(comparison->verdicts, pair);
}

int comparison_differs(struct comparison *comparison, const char *path, const struct dentry *before,
                       const struct dentry *after, struct error *err)
{
    const struct stat *old = &before->info, *new = &after->info;
    if (old->st_mode != new->st_mode || old->st_uid != new->st_uid || old->st_gid != new->st_gid)
        return 1;
    if (S_ISDIR(new->st_mode))
        return opened_differ(before, after, err);
    if (old->st_size != new->st_size)
        return 1;
    if (is_untouched(comparison, path, before, after))
        return 0;
    if (S_ISREG(new->st_mode))
        return files_differ(comparison, before, after, err);

    owned_mem char *old_target = link_read(before->parent, before->name);
    owned_mem char *new_target = link_read(after->parent, after->name);
    return S_ISLNK(new->st_mode) && !text_equal(old_target, new_target);
}
