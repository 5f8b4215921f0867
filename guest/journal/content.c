#include "guest/journal/content.h"

#include <limits.h>
#include <sys/param.h>
#include <zlib.h>

#include "proto/frame.h"

/* For a file that fits one frame, and so can be taken back. */
#define READ_ATTEMPTS 3

int outbox_flush(struct outbox *outbox, struct error *err)
{
    int status =
        frame_send_frames(outbox->socket, &outbox->frames, deadline_in(SAVE_STALL_SECONDS), err);
    buffer_truncate(&outbox->frames, 0);
    return status;
}

int content_open(struct view *view, const char *path, struct stat *info)
{
    const char *name;
    int folder = view_locate(view, path, &name);
    if (folder == -1 || fstatat(folder, name, info, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;

    /* Opening a FIFO would wake its writer, so the kind is checked before as well as after. */
    errno = ENOENT;
    owned_fd int file =
        S_ISREG(info->st_mode)
            ? openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
            : -1;
    if (file < 0 || fstat(file, info) < 0)
        return -1;
    errno = ENOENT;
    return S_ISREG(info->st_mode) ? take_fd(&file) : -1;
}

/* The checksum is -1 if the file is shorter. `outbox` may be NULL. */
static int read_through(int file, off_t size, struct outbox *outbox, int64_t *checksum,
                        struct error *err)
{
    owned_mem unsigned char *piece = xrealloc(NULL, MIN((size_t)size + 1, FRAME_DATA_LIMIT));
    *checksum = 0;
    for (off_t offset = 0; offset < size; offset += FRAME_DATA_LIMIT) {
        size_t count = MIN((size_t)(size - offset), FRAME_DATA_LIMIT);
        if (outbox && offset > 0 && outbox_flush(outbox, err) < 0)
            return error_result(err);
        if (pread_full(file, piece, count, offset) != (ssize_t)count) {
            *checksum = -1;
            break;
        }
        *checksum = (int64_t)crc32_z((uLong)*checksum, piece, count);
        if (outbox)
            frame_add(&outbox->frames, FRAME_DATA, piece, count);
    }
    return 0;
}

int64_t content_checksum(int file, off_t size)
{
    int64_t checksum;
    read_through(file, size, NULL, &checksum, &(struct error){ 0 });
    return checksum;
}

static int finish(struct outbox *outbox, struct history_version version, struct error *err)
{
    frame_add(&outbox->frames, FRAME_DATA, "", 0);
    frame_add(&outbox->frames, FRAME_DATA, &version, sizeof(version));
    return outbox->frames.size < FRAME_DATA_LIMIT ? 0 : outbox_flush(outbox, err);
}

int content_send_file(struct outbox *outbox, int file, struct stat *sent, struct error *err)
{
    for (int attempt = 1;; attempt++) {
        size_t start = outbox->frames.size;
        struct stat after;
        int64_t checksum;
        if (fstat(file, sent) < 0)
            return error_errno(err, "look at a file");

        struct history_version version = version_of_file(sent);
        if (read_through(file, sent->st_size, outbox, &checksum, err) < 0)
            return error_result(err);
        if (checksum >= 0 && version.stamp && fstat(file, &after) == 0 && stats_agree(sent, &after))
            return finish(outbox, version, err);

        /* What reads the same twice was all there at once. A growing log passes this test. */
        version.stamp = 0;
        if (checksum >= 0 && checksum == content_checksum(file, sent->st_size))
            return finish(outbox, version, err);
        if (attempt == READ_ATTEMPTS || (size_t)sent->st_size > FRAME_DATA_LIMIT) {
            version.state = HISTORY_BUSY;
            return finish(outbox, version, err);
        }
        buffer_truncate(&outbox->frames, start);
    }
}

int content_send(struct outbox *outbox, struct view *view, const char *path, struct stat *sent,
                 struct error *err)
{
    owned_fd int file = content_open(view, path, sent);
    if (file >= 0)
        return content_send_file(outbox, file, sent, err);
    if (view_is_passing_failure(errno))
        return error_errno(err, "open %.200s", path);

    struct sighting sighting;
    *sent = (struct stat){ 0 };
    if (view_look(view, path, &sighting, err) < 0)
        return error_result(err);
    if (sighting.left_out)
        return error_set(err, EAGAIN, "%.200s became unreadable while it was saved", path);

    const char *name;
    char target[PATH_MAX];
    struct history_version version = sighting.version;
    int folder = view_locate(view, path, &name);
    ssize_t size = S_ISLNK(version.mode) ? readlinkat(folder, name, target, sizeof(target)) : -1;
    if (size > 0) {
        frame_add(&outbox->frames, FRAME_DATA, target, (size_t)size);
        version.size = (uint64_t)size;
    } else if (version.mode && !S_ISDIR(version.mode)) {
        version.state = HISTORY_UNREADABLE;
        version.stamp = 0;
    }
    return finish(outbox, version, err);
}
