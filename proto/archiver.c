#include "proto/archiver.h"

#include <fnmatch.h>
#include <locale.h>

#include "lib/gunzip.h"
#include "lib/io.h"
#include "lib/pack.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "lib/unpack.h"
#include "proto/draft_name.h"

#define BLOCK_SIZE (64 * KIB)
/* What even an empty file costs. */
#define ENTRY_CHARGE ((int64_t)(4 * KIB))
#define UNREADABLE "this is not a whole tar, tar.gz, tar.bz2, tar.xz, tar.zst or zip archive"

static enum link_policy link_policy;

/* Whatever is no shortage is the fault of the archive or the folder. */
static int blame(const char *what, struct error *err)
{
    int cause = err->code;
    err->code = cause == ENOSPC || cause == EDQUOT || cause == EFBIG ? ENOSPC : EINVAL;
    return error_prefix(err, "%.300s", what);
}

static bool is_ordinary(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode);
}

static bool is_excluded(const struct tree_walk *walk, char *const *patterns)
{
    for (; *patterns && walk->depth > 0; patterns++) {
        bool folders_only = text_ends_with(*patterns, "/");
        owned_mem char *pattern = xstrndup(*patterns, strlen(*patterns) - folders_only);
        const char *from_top = text_after(pattern, "./") ?: text_after(pattern, "/") ?: pattern;
        const char *subject = strchr(pattern, '/') ? walk->path.data + 1 : walk->name;
        if ((!folders_only || S_ISDIR(walk->info.st_mode)) &&
            fnmatch(from_top, subject, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static int pack_entries(struct archive *out, const char *format, char *const *exclude,
                        struct error *err)
{
    owned_packer struct packer packer = { out };
    owned_walk struct tree_walk walk = walk_begin(AT_FDCWD, ".", 0);

    for (int more; (more = walk_next(&walk)) != 0;) {
        const char *path = walk.path.size ? walk.path.data + 1 : ".";
        if (more < 0) {
            error_format_errno(err, "cannot read %.300s", path);
            return blame("cannot pack the folder", err);
        }
        if (is_draft_name(walk.name) || is_excluded(&walk, exclude)) {
            walk_skip(&walk);
            continue;
        }
        if (walk.step == WALK_LEAVE || !is_ordinary(walk.info.st_mode) ||
            (walk.depth == 0 && !text_equal(format, FORMAT_WITH_TOP)))
            continue;

        /* A zip has no hard links, and a link's other name might lead elsewhere. */
        struct stat info = walk.info;
        if (text_equal(format, "zip") || S_ISLNK(info.st_mode))
            info.st_nlink = 1;
        const struct pack_source source = { walk.parent, walk.name, &info };
        if (packer_add(&packer, path, &source, err) < 0)
            return blame(path, err);
    }
    return 0;
}

static int pack(const char *format, char *const *exclude, struct error *err)
{
    owned_archive struct archive *out = archive_write_new();
    if (text_equal(format, "zip")) {
        archive_write_set_format_zip(out);
    } else {
        archive_write_set_format_pax_restricted(out);
        archive_write_add_filter_gzip(out);
    }
    archive_write_set_options(out, "compression-level=3");
    archive_write_set_bytes_in_last_block(out, 1);
    if (archive_write_open_fd(out, STDOUT_FILENO) != ARCHIVE_OK)
        return pack_failure(out, err);

    if (pack_entries(out, format, exclude, err) < 0) {
        archive_write_fail(out); /* or it would end like a whole one */
        return error_result(err);
    }
    return archive_write_close(out) == ARCHIVE_OK ? 0 : pack_failure(out, err);
}

static bool is_left_out(struct archive_entry *entry, const char *name)
{
    const char *target = archive_entry_symlink(entry);
    if (link_policy == LINKS_ALL || !target || link_is_harmless(name, target))
        return false;

    owned_buffer struct buffer quoted = { 0 };
    json_auto_t *text = json_lossy(name, strlen(name));
    json_add(&quoted, text);
    fprintf(stderr, "hutch: left out %s, a link that leads outside the folder\n", quoted.data);
    return true;
}

static int damaged(struct archive *in, struct error *err)
{
    return error_set(err, EINVAL, "%s", archive_error_string(in) ?: "it is damaged or cut short");
}

static int refuse_size(struct error *err)
{
    return error_set(err, EDQUOT, "the archive holds more than the sandbox's disk limit");
}

/* The context is how many more bytes may be written. A hole takes none. */
static int check_data(struct unpacker *unpacker, int64_t offset, size_t size, struct error *err)
{
    (void)offset;
    int64_t *room = unpacker->context;
    return (*room -= (int64_t)size) < 0 ? refuse_size(err) : 0;
}

static char *relative_path(const char *path)
{
    return path && *path && *path != '/' ? unpack_clean_path(path) : NULL;
}

static int unpack_entry(struct unpacker *unpacker, struct archive_entry *entry, struct error *err)
{
    const char *name = archive_entry_pathname(entry), *link = archive_entry_hardlink(entry);
    owned_mem char *path = relative_path(name);
    owned_mem char *target = relative_path(link);
    if (!name)
        return error_set(err, EINVAL, "the archive has a name that cannot be read");
    if (!link && !is_ordinary(archive_entry_mode(entry)))
        return error_set(err, EINVAL, "the archive's %.300s is a device or a FIFO", name);
    if (is_left_out(entry, name))
        return 0;
    if (!path || (link && !target))
        return error_set(err, EINVAL, "%.300s: a name must be relative, and without \"..\"", name);
    archive_entry_set_perm(entry, archive_entry_perm(entry) & ~(S_ISUID | S_ISGID));

    /* The size that it declares may be a lie, so what is written is counted too. */
    int64_t *room = unpacker->context;
    *room -= ENTRY_CHARGE;
    if (*room < (archive_entry_sparse_count(entry) ? 0 : archive_entry_size(entry)))
        return refuse_size(err);
    if (unpacker_add(unpacker, entry, path, target, err) < 0)
        return *room < 0 ? error_result(err) : blame(name, err);
    return 0;
}

static int open_input(struct archive *in)
{
    char start[5] = "";
    if (pread(STDIN_FILENO, start, sizeof(start) - 1, 0) > 0 && archiver_is_zip(start)) {
        archive_read_support_format_zip_seekable(in);
        return archive_read_open_fd(in, STDIN_FILENO, BLOCK_SIZE);
    }

    /* In this locale libarchive leaves a name's bytes alone; in another it composes accents. */
    setlocale(LC_CTYPE, "C");
    archive_read_support_format_tar(in);
    archive_read_support_filter_bzip2(in);
    archive_read_support_filter_xz(in);
    archive_read_support_filter_zstd(in);
    return gunzip_open(in, STDIN_FILENO);
}

static int unpack(int64_t room, struct error *err)
{
    owned_archive struct archive *in = archive_read_new();
    owned_unpacker struct unpacker unpacker = {
        in, AT_FDCWD, damaged, .replaces = true, .check_data = check_data, .context = &room,
    };

    struct archive_entry *entry = NULL;
    int more = open_input(in) == ARCHIVE_OK ? 1 : damaged(in, err);
    while (more > 0 && (more = unpacker_next(&unpacker, &entry, err)) > 0) {
        if (unpack_entry(&unpacker, entry, err) < 0)
            return error_result(err);
    }
    if (more < 0)
        return blame(UNREADABLE, err);
    return unpacker_finish(&unpacker, err) < 0 ? blame("cannot finish unpacking", err) : 0;
}

bool archiver_is_zip(const char *start)
{
    return text_after(start, "PK\3\4") || text_after(start, "PK\5\6");
}

int archiver_main(char *const *arguments, enum link_policy links)
{
    const char *action = arguments[0], *parameter = arguments[1];
    link_policy = links;
    setlocale(LC_CTYPE, "C.UTF-8");

    struct error err;
    if ((text_equal(action, "pack") ? pack(parameter, arguments + 2, &err)
                                    : unpack(strtoll(parameter, NULL, 10), &err)) == 0)
        return EXIT_SUCCESS;
    fputs(err.text, stderr);
    return err.code;
}
