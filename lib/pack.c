#include "lib/pack.h"

#include <sys/param.h>

#include "lib/io.h"
#include "lib/text.h"

#define BLOCK_SIZE (256 * KIB)
/* The fewest names that ext4, XFS or btrfs lets a file have. */
#define NAMES_LIMIT 65000

int pack_failure(struct archive *out, struct error *err)
{
    return error_set(err, EIO, "write the archive: %s", archive_error_string(out) ?: "failed");
}

void packer_forget_links(struct packer *packer)
{
    json_decref(take_ptr(packer->link_targets));
    json_decref(take_ptr(packer->last_target));
}

/*
 * A path could take a hundred kilobytes. So a link's target is kept as [name, that of its folder],
 * and shares what it can with the last one, whose steps are listed in `last_target`.
 */
static json_t *store_target(json_t *last_target, const char *path)
{
    owned_mem char *names = xstrdup(path);
    json_t *step = NULL;
    size_t depth = 0;
    for (char *rest = names, *name; (name = strsep(&rest, "/")); depth++) {
        json_t *known = json_array_get(last_target, depth);
        if (!text_equal(json_string_value(json_array_get(known, 0)), name)) {
            while (json_array_size(last_target) > depth)
                json_array_remove(last_target, json_array_size(last_target) - 1);
            known = json_pack("[oO*]", json_string_nocheck(name), step);
            json_array_append_new(last_target, known);
        }
        step = known;
    }
    return step;
}

static void spell_target(struct buffer *into, const json_t *step)
{
    json_auto_t *names = json_array();
    for (; step; step = json_array_get(step, 1))
        json_array_append(names, json_array_get(step, 0));
    for (size_t i = json_array_size(names); i-- > 0;)
        buffer_printf(into, i ? "%s/" : "%s", json_string_value(json_array_get(names, i)));
}

/* What all names of one file have in common, or NULL if it can have no other. */
static char *identity_of(const struct packer *packer, const struct stat *info)
{
    if (S_ISDIR(info->st_mode) || S_ISCHR(info->st_mode))
        return NULL;
    if (packer->lineage)
        return xformat("%s %jx %jx.%lx", packer->lineage, (uintmax_t)info->st_ino,
                       (uintmax_t)info->st_ctim.tv_sec, info->st_ctim.tv_nsec);
    return info->st_nlink < 2
               ? NULL
               : xformat("%jx %jx", (uintmax_t)info->st_dev, (uintmax_t)info->st_ino);
}

/* Makes the entry a hard link if its file was written before, and otherwise notes it. */
static bool link_entry(struct packer *packer, struct archive_entry *entry, const char *path,
                       const struct stat *info)
{
    owned_mem char *identity = identity_of(packer, info);
    if (!identity)
        return false;
    packer->link_targets = packer->link_targets ?: json_object();
    packer->last_target = packer->last_target ?: json_array();

    json_t *known = json_object_get(packer->link_targets, identity);
    json_t *names = json_array_get(known, 1);
    if (known && json_integer_value(names) < NAMES_LIMIT) {
        owned_buffer struct buffer target = { 0 };
        spell_target(&target, json_array_get(known, 0));
        archive_entry_copy_hardlink(entry, target.data);
        json_integer_set(names, json_integer_value(names) + 1);
        return true;
    }
    if (!packer->link_target_limit || strlen(path) < packer->link_target_limit)
        json_object_set_new(packer->link_targets, identity,
                            json_pack("[Oi]", store_target(packer->last_target, path), 1));
    return false;
}

static int add_xattrs(struct packer *packer, struct archive_entry *entry, int fd, struct error *err)
{
    json_auto_t *xattrs = NULL;
    int status = packer->xattrs ? xattrs_read(fd, packer->xattrs, &xattrs, err) : 0;

    size_t total = 0;
    const char *name;
    json_t *value;
    json_object_foreach (xattrs, name, value) {
        total += strlen(name) + json_string_length(value);
        archive_entry_xattr_add_entry(entry, name, json_string_value(value),
                                      json_string_length(value));
    }
    if (!packer->may_lose_xattrs || (status != -E2BIG && total <= PACK_XATTRS_LIMIT))
        return status;
    archive_entry_xattr_clear(entry);
    packer->lost_xattrs = true;
    return 0;
}

/* libarchive forgets a list that covers the whole file. No list means no holes. */
static void add_extents(struct archive_entry *entry, int fd, off_t size)
{
    int more;
    struct extent extent = { 0 };
    while ((more = extent_next(fd, &extent)) > 0 && extent.start < size)
        archive_entry_sparse_add_entry(entry, extent.start, MIN(extent.end, size) - extent.start);
    if (more < 0)
        archive_entry_sparse_clear(entry);
    else if (extent.end == 0)
        archive_entry_sparse_add_entry(entry, 0, 0);
}

/* Adds a link's target, or attributes and holes. Opens `contents` for a regular file. */
static int fill_entry(struct packer *packer, struct archive_entry *entry,
                      const struct pack_source *source, int *contents, struct error *err)
{
    const struct stat *info = source->info;
    if (S_ISLNK(info->st_mode)) {
        owned_mem char *target = link_read(source->parent, source->name);
        archive_entry_copy_symlink(entry, target);
        return target ? 0 : error_errno(err, "read a link");
    }
    if (!S_ISREG(info->st_mode) && !(S_ISDIR(info->st_mode) && packer->xattrs))
        return 0;

    owned_fd int fd =
        openat(source->parent, source->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "open a file");
    if (add_xattrs(packer, entry, fd, err) < 0)
        return error_result(err);
    if (S_ISREG(info->st_mode) && info->st_size > 0) {
        archive_entry_set_size(entry, info->st_size);
        *contents = take_fd(source->contents ?: &fd);
        add_extents(entry, *contents, info->st_size);
    }
    return 0;
}

/* libarchive wants a hole's bytes too. A tar drops them unread, so they take no memory. */
static int write_hole(struct archive *out, off_t size, struct error *err)
{
    static char zeros[16 * MIB];
    for (; size > 0; size -= (off_t)sizeof(zeros)) {
        if (archive_write_data(out, zeros, MIN((size_t)size, sizeof(zeros))) < 0)
            return pack_failure(out, err);
    }
    return 0;
}

static int write_range(struct archive *out, int fd, off_t start, off_t end, struct error *err)
{
    static char block[BLOCK_SIZE];
    for (ssize_t size = 1; start < end && size > 0; start += size) {
        size = pread_full(fd, block, MIN(sizeof(block), (size_t)(end - start)), start);
        if (size < 0)
            return error_errno(err, "read a file");
        if (size > 0 && archive_write_data(out, block, (size_t)size) < 0)
            return pack_failure(out, err);
    }
    return write_hole(out, end - start, err);
}

static int write_contents(struct archive *out, struct archive_entry *entry, int fd,
                          struct error *err)
{
    off_t size = archive_entry_size(entry), done = 0;
    if (archive_entry_sparse_reset(entry) == 0)
        return write_range(out, fd, 0, size, err);

    for (la_int64_t start, length; archive_entry_sparse_next(entry, &start, &length) == ARCHIVE_OK;
         done = start + length) {
        if (write_hole(out, start - done, err) < 0 ||
            write_range(out, fd, start, start + length, err) < 0)
            return error_result(err);
    }
    return write_hole(out, size - done, err);
}

static struct archive_entry *entry_new(const char *path, mode_t mode, size_t size)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, S_ISSOCK(mode) ? S_IFIFO | (mode & ALLPERMS) : mode);
    archive_entry_set_size(entry, (int64_t)size);
    return entry;
}

int packer_add(struct packer *packer, const char *path, const struct pack_source *source,
               struct error *err)
{
    const struct stat *info = source->info;
    owned_entry struct archive_entry *entry = entry_new(path, info->st_mode, 0);
    archive_entry_set_uid(entry, info->st_uid);
    archive_entry_set_gid(entry, info->st_gid);
    archive_entry_set_atime(entry, info->st_atim.tv_sec, info->st_atim.tv_nsec);
    archive_entry_set_mtime(entry, info->st_mtim.tv_sec, info->st_mtim.tv_nsec);

    owned_fd int contents = -1;
    if (!link_entry(packer, entry, path, info) &&
        fill_entry(packer, entry, source, &contents, err) < 0)
        return error_result(err);
    if (source->mark)
        archive_entry_xattr_add_entry(entry, source->mark, "y", 1);

    /* The header takes the list of extents apart. */
    owned_entry struct archive_entry *header = archive_entry_clone(entry);
    if (archive_write_header(packer->out, header) < ARCHIVE_WARN)
        return pack_failure(packer->out, err);
    return contents < 0 ? 0 : write_contents(packer->out, entry, contents, err);
}

int packer_add_text(struct packer *packer, const char *path, const char *text, struct error *err)
{
    owned_entry struct archive_entry *entry = entry_new(path, S_IFREG | 0644, strlen(text));
    if (archive_write_header(packer->out, entry) < ARCHIVE_WARN ||
        (*text && archive_write_data(packer->out, text, strlen(text)) < 0))
        return pack_failure(packer->out, err);
    return 0;
}
