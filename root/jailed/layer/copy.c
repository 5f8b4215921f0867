#include "root/jailed/layer/copy.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>

static int copy_contents(int from, int to, off_t size)
{
    if (size == 0 || ioctl(to, FICLONE, from) == 0)
        return 0;

    off_t copied = 0;
    int more = 1;
    for (struct extent extent = { 0 }; copied < size && (more = extent_next(from, &extent)) > 0;) {
        extent.end = MIN(extent.end, size); /* a backup also copies files that may be growing */
        if (extent.start > copied && lseek(to, extent.start, SEEK_SET) < 0)
            return -1;
        for (copied = extent.start; copied < extent.end;) {
            if (sendfile(to, from, &copied, (size_t)(extent.end - copied)) <= 0)
                return -1;
        }
    }
    return more < 0 ? -1 : copied < size ? ftruncate(to, size) : 0;
}

static int copy_regular(const struct dentry *file, int to_folder, xattr_filter *filter,
                        struct error *err)
{
    owned_fd int from = dentry_open(file, err);
    owned_fd int contents = from < 0 ? from : dentry_open_contents(file, from, err);
    if (contents < 0)
        return contents;

    /* A write through a mapping changes a file's time only if the page is clean. */
    if (sync_file_range(from, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) < 0)
        return error_errno(err, "flush a file");

    owned_fd int to = openat(to_folder, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0 || copy_contents(contents, to, file->info.st_size) < 0)
        return error_errno(err, "copy a file");
    return metadata_copy(from, &file->info, to, filter, err);
}

int copy_file(const struct dentry *file, int to_folder, xattr_filter *filter, struct error *err)
{
    mode_t type = file->info.st_mode & S_IFMT;
    if (type == S_IFREG)
        return copy_regular(file, to_folder, filter, err);

    /* The one device that a layer can hold is a whiteout, whose number is 0. */
    owned_mem char *target = type == S_IFLNK ? link_read(file->parent, file->name) : NULL;
    if (target ? symlinkat(target, to_folder, file->name) < 0
               : mknodat(to_folder, file->name, type, 0) < 0)
        return error_errno(err, "copy a link or a special file");
    return metadata_write_at(to_folder, file->name, &file->info, err);
}
