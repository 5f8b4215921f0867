#include "lib/archiver.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <sys/param.h>

#include "lib/gunzip.h"
#include "lib/json.h"
#include "lib/merge.h"
#include "lib/text.h"

#define BLOCK_SIZE (64 * KIB)
/* What even an empty file costs. */
#define ENTRY_CHARGE ((int64_t)(4 * KIB))

static enum outward_links outward_links;

static void drop_archive(struct archive **archive)
{
    archive_free(*archive);
}
#define owned_archive owned_by(drop_archive)

static int fail(struct archive *archive, const char *what, struct error *err)
{
    int cause = archive_errno(archive);
    return error_set(err, cause == ENOSPC || cause == EDQUOT || cause == EFBIG ? ENOSPC : EINVAL,
                     "%.300s: %s", what,
                     archive_error_string(archive) ?: "it is damaged or cut short");
}

static bool is_ordinary(struct archive_entry *entry)
{
    mode_t type = archive_entry_filetype(entry);
    return type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK ||
           archive_entry_hardlink(entry);
}

static bool is_left_out(struct archive_entry *entry, const char *name)
{
    const char *target = archive_entry_symlink(entry);
    int depth = 0;
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        depth++;
    if (outward_links == LINKS_KEPT || !target || link_stays_inside(target, depth))
        return false;

    owned_buffer struct buffer quoted = { 0 };
    json_auto_t *text = json_lossy(name, strlen(name));
    json_add(&quoted, text);
    fprintf(stderr, "hutch: left out %s, a link that leads outside the folder\n", quoted.data);
    return true;
}

/* `room` is how many more bytes may be written. */
static int copy_data(struct archive *from, struct archive *to, const char *name, int64_t *room,
                     struct error *err)
{
    char block[BLOCK_SIZE];
    ssize_t size;
    while ((size = archive_read_data(from, block, sizeof(block))) > 0 && (*room -= size) >= 0) {
        if (archive_write_data(to, block, (size_t)size) < 0)
            return fail(to, name, err);
    }
    return size < 0 ? fail(from, name, err) : 0;
}

static int pack_entry(struct archive *disk, struct archive *out, struct archive_entry *entry,
                      struct error *err)
{
    owned_mem char *name = xstrdup(text_after(archive_entry_pathname(entry), "./") ?: "");
    if (!*name || !is_ordinary(entry) || is_left_out(entry, name))
        return 0;

    int64_t room = INT64_MAX;
    archive_entry_copy_pathname(entry, name);
    if (archive_write_header(out, entry) < ARCHIVE_WARN)
        return fail(out, name, err);
    return archive_entry_filetype(entry) == AE_IFREG ? copy_data(disk, out, name, &room, err) : 0;
}

static int pack(const char *format, struct error *err)
{
    owned_archive struct archive *disk = archive_read_disk_new();
    owned_archive struct archive *out = archive_write_new();
    archive_read_disk_set_behavior(disk, ARCHIVE_READDISK_NO_XATTR | ARCHIVE_READDISK_NO_ACL |
                                             ARCHIVE_READDISK_NO_FFLAGS |
                                             ARCHIVE_READDISK_NO_SPARSE);
    if (text_equal(format, "zip")) {
        archive_write_set_format_zip(out);
    } else {
        archive_write_set_format_pax_restricted(out);
        archive_write_add_filter_gzip(out);
    }
    archive_write_set_options(out, "compression-level=3");
    archive_write_set_bytes_in_last_block(out, 1);
    if (archive_write_open_fd(out, STDOUT_FILENO) != ARCHIVE_OK ||
        archive_read_disk_open(disk, ".") != ARCHIVE_OK)
        return fail(disk, "cannot pack the folder", err);

    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(disk, &entry)) != ARCHIVE_EOF;) {
        archive_read_disk_descend(disk);
        if ((status < ARCHIVE_WARN ? fail(disk, "cannot pack the folder", err)
                                   : pack_entry(disk, out, entry, err)) < 0) {
            archive_write_fail(out);
            return error_result(err);
        }
    }
    return archive_write_close(out) == ARCHIVE_OK ? 0 : fail(out, "cannot pack the folder", err);
}

static int unpack_entry(struct archive *in, struct archive *disk, struct archive_entry *entry,
                        int64_t *room, struct error *err)
{
    const char *name = archive_entry_pathname(entry) ?: "a name that cannot be read";
    if (!is_ordinary(entry))
        return error_set(err, EINVAL, "the archive's %.300s is a device or a FIFO", name);
    if (is_left_out(entry, name))
        return 0;

    /* The size that it declares may be a lie, so what is written is counted too. */
    *room -= ENTRY_CHARGE;
    if (archive_entry_size(entry) > *room)
        *room = -1;
    else if (archive_write_header(disk, entry) < ARCHIVE_WARN)
        return fail(disk, name, err);
    else if (copy_data(in, disk, name, room, err) < 0)
        return error_result(err);
    return *room < 0
               ? error_set(err, EDQUOT, "the archive holds more than the sandbox's disk limit")
               : 0;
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
    const char *unreadable =
        "this is not a whole tar, tar.gz, tar.bz2, tar.xz, tar.zst or zip archive";
    owned_archive struct archive *in = archive_read_new();
    owned_archive struct archive *disk = archive_write_disk_new();

    archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                                             ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                                             ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    if (open_input(in) != ARCHIVE_OK)
        return fail(in, unreadable, err);

    struct archive_entry *entry;
    for (int status; (status = archive_read_next_header(in, &entry)) != ARCHIVE_EOF;) {
        if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY)
            return fail(in, unreadable, err);
        if (unpack_entry(in, disk, entry, &room, err) < 0)
            return error_result(err);
    }
    return archive_write_close(disk) < ARCHIVE_WARN ? fail(disk, "cannot finish unpacking", err)
                                                    : 0;
}

bool archiver_is_zip(const char *start)
{
    return text_after(start, "PK\3\4") || text_after(start, "PK\5\6");
}

int archiver_main(const char *action, const char *parameter, enum outward_links links)
{
    outward_links = links;
    setlocale(LC_CTYPE, "C.UTF-8");

    struct error err;
    if ((text_equal(action, "pack") ? pack(parameter, &err)
                                    : unpack(strtoll(parameter, NULL, 10), &err)) == 0)
        return EXIT_SUCCESS;
    fputs(err.text, stderr);
    return err.code;
}
