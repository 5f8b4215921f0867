#include "store/history/version.h"

#include <string.h>
#include <sys/stat.h>

bool saved_version_has_hash(const struct saved_version *version)
{
    return (S_ISREG(version->mode) || S_ISLNK(version->mode)) &&
           (version->state == CONTENT_SAVED || version->state == CONTENT_DROPPED);
}

bool saved_versions_equal(const struct saved_version *first, const struct saved_version *second)
{
    if (first->mode != second->mode || first->uid != second->uid || first->gid != second->gid)
        return false;
    if (!first->mode || S_ISDIR(first->mode))
        return true;
    if (saved_version_has_hash(first) && saved_version_has_hash(second))
        return memcmp(first->hash, second->hash, CONTENT_HASH_SIZE) == 0;
    return first->size == second->size && first->mtime.tv_sec == second->mtime.tv_sec &&
           first->mtime.tv_nsec == second->mtime.tv_nsec;
}

const char *content_state_text(enum content_state state)
{
    static const char *const texts[] = {
        [CONTENT_LEFT_OUT] = "history leaves out folders that tools make again",
        [CONTENT_TOO_LARGE] = "it was too large",
        [CONTENT_TOO_BUSY] = "it was large and kept changing",
        [CONTENT_NO_ROOM] = "history had no room for it",
        [CONTENT_UNREADABLE] = "it could not be read",
        [CONTENT_DROPPED] = "its content was dropped to make room",
    };
    return texts[state];
}

/* Numbers are little-endian, since a store may move to another machine. */
static void put(struct packed_version *packed, uint64_t number, int width)
{
    for (; width > 0; width--, number >>= 8)
        packed->bytes[packed->size++] = (uint8_t)number;
}

static uint64_t take(const uint8_t **next, int width)
{
    uint64_t number = 0;
    for (int i = 0; i < width; i++)
        number |= (uint64_t)(*next)[i] << (8 * i);
    *next += width;
    return number;
}

struct packed_version saved_version_pack(const struct saved_version *version)
{
    struct packed_version packed = { 0 };
    if (!version->mode)
        return packed;

    memcpy(packed.bytes, version->hash, CONTENT_HASH_SIZE);
    packed.size = CONTENT_HASH_SIZE;
    put(&packed, version->state, 1);
    put(&packed, version->mode, 4);
    put(&packed, version->uid, 4);
    put(&packed, version->gid, 4);
    put(&packed, (uint64_t)version->mtime.tv_sec, 8);
    put(&packed, (uint64_t)version->mtime.tv_nsec, 4);
    put(&packed, version->size, 8);
    return packed;
}

struct saved_version saved_version_unpack(const void *bytes, int size)
{
    struct saved_version version = { 0 };
    if (size != sizeof(((struct packed_version *)NULL)->bytes))
        return version;

    const uint8_t *next = (const uint8_t *)bytes + CONTENT_HASH_SIZE;
    memcpy(version.hash, bytes, CONTENT_HASH_SIZE);
    uint64_t state = take(&next, 1);
    version.state = state > CONTENT_DROPPED ? CONTENT_UNREADABLE : (enum content_state)state;
    version.mode = (uint32_t)take(&next, 4);
    version.uid = (uint32_t)take(&next, 4);
    version.gid = (uint32_t)take(&next, 4);
    version.mtime.tv_sec = (time_t)take(&next, 8);
    version.mtime.tv_nsec = (long)take(&next, 4);
    version.size = take(&next, 8);
    return version;
}
