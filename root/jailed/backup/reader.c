#include "root/jailed/backup/reader.h"

#include "lib/io.h"
#include "lib/text.h"
#include "lib/unpack.h"
#include "proto/images.h"
#include "proto/rootless.h"
#include "root/jailed/backup/draft.h"
#include "root/jailed/backup/format.h"
#include "root/jailed/backup/paths.h"

#define BLOCK_SIZE (256 * KIB)
#define JSON_LIMIT ((int64_t)(16 * MIB))
/* A tree's top is such as draft/builds/<id>/rootfs. */
#define TOP_DEPTH 4
#define NOT_A_BACKUP "this is not a backup, as `hutch backup` writes"

struct reader {
    struct unpacker unpacker;
    const struct destination *to;
    json_t *begun; /* for each sandbox, layer and build: whether it is being unpacked */
};

static int damaged(struct archive *in, struct error *err)
{
    return error_set(err, EILSEQ, "the backup is damaged or cut short (%s)",
                     archive_error_string(in) ?: "its end is missing");
}

static int read_json(struct archive *in, struct archive_entry *entry, json_t **value,
                     struct error *err)
{
    int64_t size = archive_entry_size(entry);
    if (size < 0 || size > JSON_LIMIT)
        return error_set(err, EINVAL, NOT_A_BACKUP);

    owned_mem char *text = xzalloc((size_t)size + 1);
    if (archive_read_data(in, text, (size_t)size) != size)
        return damaged(in, err);
    if (json_parse(text, (size_t)size, value, err) < 0)
        return error_prefix(err, "the backup is damaged");
    return 0;
}

int reader_open(struct archive *in, int input, struct error *err)
{
    archive_read_support_format_tar(in);
    archive_read_support_filter_zstd(in);
    /* So that it reads on to the end, where the checksum is. */
    archive_read_set_options(in, "read_concatenated_archives");
    if (archive_read_open_fd(in, input, BLOCK_SIZE) != ARCHIVE_OK)
        return error_set(err, EINVAL, NOT_A_BACKUP "; or it is damaged or cut short");
    return 0;
}

int reader_check_manifest(struct archive *in, struct error *err)
{
    struct archive_entry *entry;
    json_auto_t *manifest = NULL;
    int found = unpacker_next(&(struct unpacker){ .in = in, .damaged = damaged }, &entry, err);
    if (found < 0)
        return found;
    if (!found || !text_equal(archive_entry_pathname(entry), BACKUP_MANIFEST))
        return error_set(err, EINVAL, NOT_A_BACKUP "; it must begin with " BACKUP_MANIFEST);
    if (read_json(in, entry, &manifest, err) < 0)
        return error_result(err);

    int64_t format = json_get_integer(manifest, "format");
    int64_t state_format = json_get_integer(manifest, "stateFormat");
    if (format > BACKUP_FORMAT || state_format > STATE_FORMAT)
        return error_set(err, EPROTO, "the backup was made by a newer Hutch; upgrade this one");
    if (format < 1 || state_format < OLDEST_STATE_FORMAT)
        return error_set(err, EINVAL, NOT_A_BACKUP);
    return rootless_check_mode(json_get_flag(manifest, "rootless"), "the backup", err);
}

static bool is_of_build(const struct entry_path *path)
{
    return text_equal(path->folder, IMAGE_BUILDS);
}

/* Makes the folder of a sandbox at its first entry. Returns 0 for a build that is passed over. */
static int begin(struct reader *reader, const struct entry_path *path, struct error *err)
{
    if (!path->part)
        return 1;
    owned_mem char *owner = xformat("%s/%s", path->folder, path->id);
    if (json_object_get(reader->begun, owner))
        return json_get_flag(reader->begun, owner);

    const struct destination *to = reader->to;
    bool wanted = !is_of_build(path) || faccessat(to->root, owner, F_OK, AT_SYMLINK_NOFOLLOW) < 0;
    json_set_flag(reader->begun, owner, wanted);
    if (text_equal(path->folder, "sandboxes") && to->make_sandbox_folder(path->id, err) < 0)
        return error_result(err);
    return wanted;
}

/* Where the entry `name`, which is cut up in `path`, lies beneath the destination's root. */
static char *locate(const char *name, const struct entry_path *path)
{
    owned_mem char *clean = unpack_clean_path(name);
    bool in_draft = is_of_build(path) || text_equal(path->folder, CA_FILE_NAME);
    return in_draft ? xformat(DRAFT_DIR "/%s", clean) : take_ptr(clean);
}

static bool is_installed(const struct reader *reader, const struct entry_path *path)
{
    owned_mem char *owner = xformat("%s/%s", path->folder, path->id);
    return is_of_build(path) && !json_get_flag(reader->begun, owner);
}

/* This job cannot write to the installed builds, and so cannot link to their files. */
static void defer_link(struct buffer *links, const char *name, const char *target)
{
    owned_mem char *clean_name = unpack_clean_path(name), *clean_target = unpack_clean_path(target);
    buffer_add(links, clean_name, strlen(clean_name) + 1);
    buffer_add(links, clean_target, strlen(clean_target) + 1);
}

static int unpack_entry(struct reader *reader, struct archive_entry *entry, struct error *err)
{
    owned_entry_path struct entry_path path = { 0 };
    owned_entry_path struct entry_path target = { 0 };
    int wanted = path_of_entry(entry, &path, err) ?: begin(reader, &path, err);
    if (wanted <= 0)
        return wanted;

    const char *link = archive_entry_hardlink(entry);
    if (link && path_of_link_target(entry, &path, &target, err) < 0)
        return error_result(err);
    if (archive_entry_filetype(entry) == AE_IFIFO && unpack_has_mark(entry, SOCKET_MARK))
        archive_entry_set_filetype(entry, AE_IFSOCK);

    if (link && is_installed(reader, &target)) {
        defer_link(reader->to->links, archive_entry_pathname(entry), link);
        return 0;
    }

    owned_mem char *to = locate(archive_entry_pathname(entry), &path);
    owned_mem char *from = link ? locate(link, &target) : NULL;
    return unpacker_add(&reader->unpacker, entry, to, from, err);
}

static int finish(struct unpacker *unpacker, struct archive_entry *entry, json_t **summary,
                  struct error *err)
{
    int more = read_json(unpacker->in, entry, summary, err) ?: unpacker_next(unpacker, &entry, err);
    if (more > 0)
        return error_set(err, EINVAL, "the backup goes on after its end");
    return more ?: unpacker_finish(unpacker, err);
}

static void reader_free(struct reader *reader)
{
    unpacker_free(&reader->unpacker);
    json_decref(reader->begun);
}

int reader_unpack(struct archive *in, const struct destination *to, json_t **summary,
                  struct error *err)
{
    owned_by(reader_free) struct reader reader = {
        .unpacker = { in, to->root, damaged, .keeps_owners = true, .xattrs = xattr_is_of_layer,
                      .depth_limit = TOP_DEPTH + LAYER_DEPTH_LIMIT },
        .to = to,
        .begun = json_object(),
    };

    struct archive_entry *entry;
    int more;
    while ((more = unpacker_next(&reader.unpacker, &entry, err)) > 0) {
        const char *name = archive_entry_pathname(entry) ?: "";
        if (text_equal(name, BACKUP_SUMMARY))
            return finish(&reader.unpacker, entry, summary, err);
        if (unpack_entry(&reader, entry, err) < 0)
            return error_prefix(err, "cannot restore \"%.200s\"", name);
    }
    return more ?: damaged(in, err);
}
