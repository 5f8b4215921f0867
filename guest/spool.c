#include "guest/spool.h"

#include <sys/param.h>

#include "lib/io.h"

#define HEAD ((int64_t)SPOOL_HEAD_SIZE)
#define BLOCK ((int64_t)(4 * KIB))
#define COPY_STEP (256 * KIB)

/* The default is the one folder that the workload cannot remove. */
static const char *ring_folder = "/";

void spool_set_folder(const char *folder)
{
    ring_folder = folder;
}

struct spool spool_new(size_t ring_size)
{
    return (struct spool){ .ring = -1, .ring_size = (int64_t)ring_size, .kept_from = HEAD };
}

void spool_free(struct spool *spool)
{
    buffer_free(&spool->head);
    drop_fd(&spool->ring);
}

/* An overlay has no O_TMPFILE before Linux 6.10. */
static int open_nameless(void)
{
    owned_mem char *path = xformat("%s" SPOOL_PREFIX "XXXXXX", ring_folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static int64_t ring_position(const struct spool *spool, int64_t offset)
{
    return (offset - HEAD) % spool->ring_size;
}

static void write_ring(struct spool *spool, const char *bytes, size_t size)
{
    if (spool->ring < 0 && spool->ring_size > 0)
        spool->ring = open_nameless();
    if (spool->ring < 0) {
        spool->kept_from = spool->size += (int64_t)size;
        return;
    }

    for (size_t done = 0; done < size;) {
        int64_t position = ring_position(spool, spool->size);
        size_t piece = MIN(size - done, (size_t)(spool->ring_size - position));
        bool stored = pwrite_all(spool->ring, bytes + done, piece, position) == 0;

        done += piece;
        spool->size += (int64_t)piece;
        spool->kept_from =
            stored ? MAX(spool->kept_from, spool->size - spool->ring_size) : spool->size;
    }
}

void spool_write(struct spool *spool, const char *bytes, size_t size)
{
    size_t in_head = MIN(size, SPOOL_HEAD_SIZE - spool->head.size);
    buffer_add(&spool->head, bytes, in_head);
    spool->size += (int64_t)in_head;
    if (in_head < size)
        write_ring(spool, bytes + in_head, size - in_head);
}

void spool_shrink(struct spool *spool, size_t ring_size)
{
    struct spool old = *spool;
    spool->ring = -1;
    spool->ring_size = (int64_t)ring_size / BLOCK * BLOCK;
    spool->kept_from = MAX(old.kept_from, old.size - spool->ring_size);
    spool->size = MIN(spool->kept_from, old.size);

    for (owned_buffer struct buffer piece = { 0 }; spool->size < old.size;) {
        buffer_truncate(&piece, 0);
        spool_read(&old, spool->size, COPY_STEP, &piece);
        if (piece.size > 0)
            write_ring(spool, piece.data, piece.size);
        else
            spool->kept_from = spool->size = old.size;
    }
    drop_fd(&old.ring);
}

int64_t spool_skip_dropped(const struct spool *spool, int64_t offset)
{
    return offset >= HEAD && offset < spool->kept_from ? spool->kept_from : offset;
}

void spool_read(const struct spool *spool, int64_t offset, size_t limit, struct buffer *into)
{
    int64_t end = MIN(spool->size, offset + (int64_t)limit);

    if (offset < MIN(end, HEAD)) {
        buffer_add(into, spool->head.data + offset, (size_t)(MIN(end, HEAD) - offset));
        offset = MIN(end, HEAD);
    }
    while (offset >= spool->kept_from && offset < end) {
        int64_t position = ring_position(spool, offset);
        size_t piece = (size_t)MIN(end - offset, spool->ring_size - position);
        ssize_t count = pread_full(spool->ring, buffer_reserve(into, piece), piece, position);
        if (count <= 0)
            return;
        buffer_commit(into, (size_t)count);
        offset += count;
    }
}

int64_t spool_kept(const struct spool *spool)
{
    return (int64_t)spool->head.size + MAX(0, spool->size - spool->kept_from);
}

int64_t spool_on_disk(const struct spool *spool)
{
    return spool->ring < 0 ? 0 : roundup(MIN(spool->size - HEAD, spool->ring_size), BLOCK);
}
