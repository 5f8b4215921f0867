#include "proto/history.h"

#include <sys/stat.h>

#include "lib/text.h"

/* clang-format off */
const struct field history_head_fields[] = {
    { .name = "cursor", .type = FIELD_NAME, .required = true },
    { .name = "author", .required = true,
      .choices = CHOICES("call", "job", "terminal", "editor", "host", "sandbox") },
    { .name = "operation", .type = FIELD_NAME },
    { .name = "requestId", .most = 128 },
    { .name = "id", .type = FIELD_NAME },
    { .name = "detail", .most = KIB },
    { .name = "whole", .type = FIELD_FLAG },
    { 0 },
};
/* clang-format on */

/* A record on the wire, which its path and a NUL follow. Both ends are on one machine. */
struct wire_record {
    uint32_t flags, path_size;
    struct history_version now, base;
};
_Static_assert(sizeof(struct wire_record) == 88, "no padding crosses the boundary");

void history_record_add(struct buffer *into, const struct history_record *record)
{
    const struct wire_record wire = { record->flags, (uint32_t)strlen(record->path), record->now,
                                      record->base };
    buffer_add(into, &wire, sizeof(wire));
    buffer_add(into, record->path, wire.path_size + 1);
}

static bool is_sound_version(const struct history_version *version)
{
    uint32_t mode = version->mode;
    if (mode == 0)
        return memcmp(version, &(struct history_version){ 0 }, sizeof(*version)) == 0;
    if (mode > (S_IFMT | ALLPERMS) || version->state > HISTORY_UNREADABLE ||
        version->size > INT64_MAX)
        return false;
    if (S_ISDIR(mode))
        return version->size == 0 && version->state != HISTORY_BUSY;
    return (S_ISREG(mode) || S_ISLNK(mode)) && version->state != HISTORY_GENERATED;
}

static bool is_sound_path(const char *path)
{
    for (const char *name = path, *end; *path; name = end + 1) {
        end = strchrnul(name, '/');
        size_t size = (size_t)(end - name);
        if (size > NAME_MAX || (size <= 2 && strspn(name, ".") == size))
            return false;
        if (!*end)
            break;
    }
    return true;
}

int history_record_next(const struct buffer *records, size_t *offset, struct history_record *record,
                        struct error *err)
{
    struct wire_record wire;
    size_t left = records->size - *offset;
    if (left == 0)
        return 0;
    if (left <= sizeof(wire))
        return error_set(err, EPROTO, "a record of a change is cut short");

    memcpy(&wire, records->data + *offset, sizeof(wire));
    const char *path = records->data + *offset + sizeof(wire);
    left -= sizeof(wire);
    if (wire.path_size > HISTORY_PATH_LIMIT || wire.path_size >= left ||
        strnlen(path, left) != wire.path_size || !is_sound_path(path))
        return error_set(err, EPROTO, "a change has a malformed path");
    if ((wire.flags & ~(uint32_t)(HISTORY_TREE | HISTORY_LEFT_OUT | HISTORY_MAYBE_HOST)) ||
        !is_sound_version(&wire.now) || !is_sound_version(&wire.base))
        return error_set(err, EPROTO, "a record of a change is malformed");

    *record = (struct history_record){ path, wire.flags, wire.now, wire.base };
    *offset += sizeof(wire) + wire.path_size + 1;
    return 1;
}

int history_version_decode(const struct buffer *frame, struct history_version *version,
                           struct error *err)
{
    if (frame->size == sizeof(*version))
        memcpy(version, frame->data, sizeof(*version));
    if (frame->size != sizeof(*version) || !is_sound_version(version))
        return error_set(err, EPROTO, "the version of a file is malformed");
    return 0;
}

bool history_is_generated_name(const char *name)
{
    return text_in(name, CHOICES("node_modules", "__pycache__", ".cache", ".mypy_cache",
                                 ".pytest_cache", ".ruff_cache", ".tox", ".next", ".nuxt", ".turbo",
                                 ".parcel-cache", ".svelte-kit"));
}

const char *const history_generated_markers[] = { "pyvenv.cfg", "CACHEDIR.TAG", NULL };
