#include "sandbox/porter/export.h"

#include <sys/param.h>

#include "lib/text.h"
#include "sandbox/porter/format.h"
#include "sandbox/supervisor/snapshot/copy.h"
#include "sandbox/supervisor/snapshot/delta.h"
#include "sandbox/supervisor/snapshot/twins.h"

#define BLOCK_SIZE (256 * KIB)

struct packing {
    struct archive *out;
    json_t *seen;
};

static int fail(struct archive *out, struct error *err)
{
    return error_set(err, EIO, "write the archive: %s", archive_error_string(out) ?: "failed");
}

static int write_header(struct archive *out, struct archive_entry *entry, struct error *err)
{
    return archive_write_header(out, entry) < ARCHIVE_WARN ? fail(out, err) : 0;
}

static int write_own_file(struct archive *out, const char *path, const char *text,
                          struct error *err)
{
    owned_entry struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, S_IFREG | 0644);
    archive_entry_set_size(entry, (int64_t)strlen(text));
    if (write_header(out, entry, err) < 0)
        return error_result(err);
    return *text && archive_write_data(out, text, strlen(text)) < 0 ? fail(out, err) : 0;
}

static int add_attributes(struct archive_entry *entry, int fd, struct error *err)
{
    json_auto_t *attributes = NULL;
    if (attributes_read(fd, ATTRIBUTES_PORTABLE, &attributes, err) < 0)
        return error_result(err);

    const char *name;
    json_t *value;
    json_object_foreach (attributes, name, value)
        archive_entry_xattr_add_entry(entry, name, json_string_value(value),
                                      json_string_length(value));
    return 0;
}

/* libarchive forgets a list that covers the whole file. */
static int add_extents(struct archive_entry *entry, int fd, struct error *err)
{
    int more;
    struct extent extent = { 0 };
    while ((more = extent_next(fd, &extent)) > 0)
        archive_entry_sparse_add_entry(entry, extent.start, extent.end - extent.start);
    if (extent.end == 0 && archive_entry_size(entry) > 0)
        archive_entry_sparse_add_entry(entry, 0, 0);
    return more < 0 ? error_errno(err, "find a file's holes") : 0;
}

/* libarchive wants to be given the holes too, and drops them. With -1 for `fd` they are not read.
 */
static int write_range(struct archive *out, int fd, off_t start, off_t end, struct error *err)
{
    static char block[BLOCK_SIZE];
    for (size_t size; start < end; start += (off_t)size) {
        size = MIN(sizeof(block), (size_t)(end - start));
        if (fd >= 0 && pread_full(fd, block, size, start) != (ssize_t)size)
            return error_errno(err, "read a file of a layer");
        if (archive_write_data(out, block, size) < 0)
            return fail(out, err);
    }
    return 0;
}

static int write_contents(struct archive *out, struct archive_entry *entry, int fd,
                          struct error *err)
{
    off_t size = archive_entry_size(entry), done = 0;
    if (archive_entry_sparse_reset(entry) == 0)
        return write_range(out, fd, 0, size, err);

    for (la_int64_t start, length; archive_entry_sparse_next(entry, &start, &length) == ARCHIVE_OK;
         done = start + length) {
        if (write_range(out, -1, done, start, err) < 0 ||
            write_range(out, fd, start, start + length, err) < 0)
            return error_result(err);
    }
    return write_range(out, -1, done, size, err);
}

static int write_opened(struct archive *out, struct archive_entry *entry, const struct node *node,
                        struct error *err)
{
    bool regular = S_ISREG(node->info.st_mode);
    owned_fd int fd = node_open(node, err);
    if (fd < 0 || add_attributes(entry, fd, err) < 0 ||
        (regular && add_extents(entry, fd, err) < 0))
        return error_result(err);

    /* The header takes the list of extents apart. */
    owned_entry struct archive_entry *header = archive_entry_clone(entry);
    return write_header(out, header, err) ?: regular ? write_contents(out, entry, fd, err) : 0;
}

static int write_node(const struct packing *packing, const char *path, const struct node *node,
                      struct error *err)
{
    const struct stat *info = &node->info;
    owned_entry struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, info->st_mode);
    archive_entry_set_uid(entry, info->st_uid);
    archive_entry_set_gid(entry, info->st_gid);
    archive_entry_set_atime(entry, info->st_atim.tv_sec, info->st_atim.tv_nsec);
    archive_entry_set_mtime(entry, info->st_mtim.tv_sec, info->st_mtim.tv_nsec);
    if (text_after(node->name, WHITEOUT_PREFIX))
        archive_entry_xattr_add_entry(entry, LITERAL_MARK, "y", 1);

    const char *twin = S_ISDIR(info->st_mode) ? NULL : twin_of(packing->seen, info, path);
    owned_mem char *target = S_ISLNK(info->st_mode) ? link_read(node->parent, node->name) : NULL;
    if (twin) {
        archive_entry_copy_hardlink(entry, twin);
    } else if (S_ISREG(info->st_mode) || S_ISDIR(info->st_mode)) {
        archive_entry_set_size(entry, S_ISREG(info->st_mode) ? info->st_size : 0);
        return write_opened(packing->out, entry, node, err);
    } else if (S_ISLNK(info->st_mode)) {
        archive_entry_copy_symlink(entry, target);
    }
    return write_header(packing->out, entry, err);
}

static int pack(struct delta *delta, const struct node *before, const struct node *after,
                struct error *err)
{
    const struct packing *packing = delta->context;
    owned_mem char *path = xformat(FILES_FOLDER "%s", buffer_text(&delta->path));

    /* A tar cannot hold a socket, and nothing would be listening on it. */
    if (node_exists(after) && !S_ISSOCK(after->info.st_mode))
        return write_node(packing, path, after, err)
                   ?: S_ISDIR(after->info.st_mode) ? delta_descend(delta, before, after, err)
                                                   : 0;
    if (!node_exists(before))
        return 0;

    owned_mem char *whiteout =
        xformat("%.*s" WHITEOUT_PREFIX "%s", (int)(basename(path) - path), path, before->name);
    return write_own_file(packing->out, whiteout, "", err);
}

int export_chain(const struct chain *chain, int output, struct error *err)
{
    owned_archive struct archive *out = archive_write_new();
    const char *options = "compression-level=1,hdrcharset=BINARY,xattrheader=LIBARCHIVE";
    archive_write_set_format_pax(out);
    archive_write_add_filter_gzip(out);
    archive_write_set_bytes_in_last_block(out, 1);
    if (archive_write_set_options(out, options) != ARCHIVE_OK ||
        archive_write_open_fd(out, output) != ARCHIVE_OK)
        return fail(out, err);

    json_auto_t *seen = json_object();
    struct packing packing = { out, seen };
    owned_delta struct delta delta = { .visit = pack, .context = &packing };
    owned_mem char *manifest =
        xformat("{\"format\": %d, \"image\": \"%s\"}\n", EXPORT_FORMAT, chain->build);

    if (delta_open_over_image(&delta, chain, err) < 0 ||
        write_own_file(out, MANIFEST_NAME, manifest, err) < 0 ||
        pack(&delta, &delta.before, &delta.after, err) < 0) {
        archive_write_fail(out); /* or it would end like a whole one */
        return error_result(err);
    }
    return archive_write_close(out) == ARCHIVE_OK ? 0 : fail(out, err);
}
