#include "root/supervisor/confined/meter/volume.h"

#include <sys/param.h>

#include "lib/io.h"
#include "proto/headroom.h"
#include "proto/space.h"

/* A mount's file system may be smaller than --disk-reserve, so it keeps at most this fraction. */
#define MOUNT_RESERVE_DIVISOR 8
/* How far the fastest writers may get past a boundary unseen: from rest, and while they write. */
#define LEEWAY_AT_REST (32 * MIB)
#define LEEWAY_IN_USE (8 * MIB)
#define IN_USE_MS 1000

static struct volume *volumes; /* the state folder's comes first */
static uint64_t configured_reserve;

static void set_reserve(struct volume *volume, const struct statfs *disk)
{
    uint64_t size = disk->f_blocks * (uint64_t)disk->f_frsize;
    uint64_t bytes =
        MIN(configured_reserve, size / (volume == volumes ? 1 : MOUNT_RESERVE_DIVISOR));
    volume->reserve[SUPPLY_BYTES] = bytes;
    volume->reserve[SUPPLY_INODES] = space_inodes_worth(disk, bytes) * INODE_WEIGHT;
}

static uint64_t weigh_inodes(uint64_t count)
{
    return MIN(count, UINT64_MAX / 4 / INODE_WEIGHT) * INODE_WEIGHT;
}

static void look(struct volume *volume)
{
    struct statfs disk;
    if (fstatfs(volume->fd, &disk) < 0)
        return;
    set_reserve(volume, &disk);

    struct level *level = &volume->level;
    uint64_t bytes = disk.f_bavail * (uint64_t)disk.f_frsize, inodes = weigh_inodes(disk.f_ffree);
    uint64_t unused = disk.f_bfree * (uint64_t)disk.f_frsize;
    if (unused != volume->unused_bytes || inodes != level->free[SUPPLY_INODES]) {
        level->changes++;
        volume->changed_at = clock_ms();
    }
    level->growth +=
        MAX(excess(volume->unused_bytes, unused), excess(level->free[SUPPLY_INODES], inodes));
    rate_add(&volume->filling, (int64_t)(volume->unused_bytes - unused));
    volume->unused_bytes = unused;
    level->free[SUPPLY_BYTES] = bytes;
    level->free[SUPPLY_INODES] = inodes;

    bool is_short = volume_is_short(volume, SUPPLY_BYTES) || volume_is_short(volume, SUPPLY_INODES);
    volume->short_since = is_short ? volume->short_since ?: clock_ms() : 0;
}

void volumes_look(void)
{
    for (struct volume *volume = volumes; volume; volume = volume->next)
        look(volume);
}

static void publish(enum supply supply, enum resource resource)
{
    bool is_short = false;
    for (const struct volume *volume = volumes->next; volume; volume = volume->next)
        is_short |= volume_is_short(volume, supply);

    owned_mem char *mark = xformat(MOUNT_SHORTAGE_FORMAT, resource_names[resource]);
    if (is_short)
        mknod(mark, S_IFREG | 0644, 0);
    else if (access(mark, F_OK) == 0)
        unlink(mark);
}

void volumes_publish(void)
{
    publish(SUPPLY_BYTES, RESOURCE_DISK);
    publish(SUPPLY_INODES, RESOURCE_INODES);
}

struct volume *volume_get(int folder)
{
    struct stat info = { 0 };
    fstat(folder, &info);
    if (!volumes)
        configured_reserve = space_reserve(); /* a reload that changes it restarts the meter */

    struct volume **link = &volumes;
    while (*link && (*link)->device != info.st_dev)
        link = &(*link)->next;
    if (!*link) {
        *link = xzalloc(sizeof(**link));
        **link = (struct volume){ .device = info.st_dev, .fd = fcntl(folder, F_DUPFD_CLOEXEC, 0) };
        look(*link);
    }
    (*link)->users++;
    return *link;
}

void volume_put(struct volume *volume)
{
    if (--volume->users > 0)
        return;
    struct volume **link = &volumes;
    while (*link != volume)
        link = &(*link)->next;
    *link = volume->next;
    drop_fd(&volume->fd);
    free(volume);
}

uint64_t volume_deficit(const struct volume *volume, enum supply supply)
{
    return excess(volume->reserve[supply], volume->level.free[supply]);
}

bool volume_is_short(const struct volume *volume, enum supply supply)
{
    return volume_deficit(volume, supply) > 0;
}

int64_t volume_delay(const struct volume *volume, uint64_t room)
{
    each_supply (supply) {
        if (volume->reserve[supply] > 0)
            room = MIN(room, excess(volume->level.free[supply], volume->reserve[supply]));
    }
    room += clock_ms() < volume->changed_at + IN_USE_MS ? LEEWAY_IN_USE : LEEWAY_AT_REST;
    return (int64_t)(room / FASTEST_BYTES_PER_MS);
}
