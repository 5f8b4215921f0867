#include "handlers/file/guest/atomic_write.h"

#include <sys/xattr.h>

#include "guest/limits.h"
#include "handlers/file/guest/hard_links.h"
#include "lib/pathname.h"
#include "lib/text.h"

void atomic_write_abandon(struct atomic_write *writing)
{
    drop_fd(&writing->fd);
    draft_end(&writing->draft);
}

void atomic_write_copy_attributes(int from, int to)
{
    char names[4 * KIB], value[4 * KIB];
    ssize_t total = flistxattr(from, names, sizeof(names));

    for (ssize_t at = 0; at < total; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t size = fgetxattr(from, names + at, value, sizeof(value));
        if (size >= 0)
            fsetxattr(to, names + at, value, (size_t)size, 0);
    }
}

int atomic_write_begin(struct atomic_write *writing, struct file_path *file, mode_t mode,
                       struct error *err)
{
    owned_fd int old = path_open(file, O_RDONLY, err);
    if (old < 0 && old != -ENOENT)
        return old;

    draft_begin(&writing->draft, file->dir, file->folder, old >= 0 ? DRAFT_OF_EDIT : DRAFT_OF_NEW);
    writing->file = file;

    delay_stop();
    writing->fd =
        pathname_open(file->dir, writing->draft.name.text, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (writing->fd < 0 ||
        (old >= 0 && fchown(writing->fd, file->info.st_uid, file->info.st_gid) < 0))
        return path_error(file->path, err);

    if (old >= 0)
        atomic_write_copy_attributes(old, writing->fd);
    if (mode == KEEP_MODE)
        mode = old >= 0 ? file->info.st_mode & ALLPERMS : 0644;
    writing->mode = mode;
    return 0;
}

int atomic_write_add(struct atomic_write *writing, const struct task *task, const void *bytes,
                     size_t size, struct error *err)
{
    off_t offset = writing->size;
    writing->size += (int64_t)size;
    if (limits_check_write(task, writing->size, err) < 0)
        return error_result(err);
    if ((writing->sparse ? pwrite_sparse : pwrite_all)(writing->fd, bytes, size, offset) < 0)
        return path_error(writing->file->path, err);
    return 0;
}

static int rename_into_place(const struct atomic_write *writing, struct error *err)
{
    const struct file_path *file = writing->file;
    delay_stop();
    if (renameat(file->dir, writing->draft.name.text, file->dir, file->name) < 0)
        return path_error(file->path, err);
    return 0;
}

int atomic_write_commit(struct atomic_write *writing, json_t *result, struct error *err)
{
    /* The mode comes last, because a write clears set-id bits. */
    const struct file_path *file = writing->file;
    if ((writing->sparse && ftruncate(writing->fd, writing->size) < 0) ||
        fchmod(writing->fd, writing->mode) < 0)
        return path_error(file->path, err);

    /* Otherwise a power cut could lose the old contents along with the new. */
    if (text_after(writing->draft.name.text, DRAFT_OF_EDIT) && fdatasync(writing->fd) < 0)
        return path_error(file->path, err);

    /* Closed first: a program cannot be run while it is open for writing. */
    drop_fd(&writing->fd);
    owned_hard_links struct hard_links links = hard_links_note(file);
    if (rename_into_place(writing, err) < 0)
        return error_result(err);
    hard_links_rejoin(&links, file, result);
    return 0;
}

int atomic_write(const struct task *task, struct file_path *file, mode_t mode, const void *bytes,
                 size_t size, json_t *result, struct error *err)
{
    owned_atomic_write struct atomic_write writing = NO_ATOMIC_WRITE;
    if (atomic_write_begin(&writing, file, mode, err) < 0 ||
        atomic_write_add(&writing, task, bytes, size, err) < 0)
        return error_result(err);
    return atomic_write_commit(&writing, result, err);
}

pthread_mutex_t *edit_lock(const struct file_path *file)
{
    static pthread_mutex_t locks[16] = { [0 ... 15] = PTHREAD_MUTEX_INITIALIZER };
    return &locks[text_hash(file->path) % COUNT_OF(locks)];
}
