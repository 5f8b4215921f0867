/*
 * The entries of an import. Each line is a type, a path, and after a tab a link's target or the
 * contents. They are packed here, because a fuzzer would not get past a tar's checksums.
 */
#include "sandbox/porter/import.h"
#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "sandbox/porter/contract.h"
#include "tests/fuzz/fuzz.h"

#define ENTRY_LIMIT 8

static void add_entry(struct archive *out, char *line)
{
    static const mode_t types[] = { AE_IFREG, AE_IFDIR, AE_IFLNK, AE_IFIFO, AE_IFCHR, AE_IFREG };
    unsigned kind = (unsigned char)*line++;
    owned_mem char *path = xformat("%s%s", kind < 'a' ? "" : FILES_FOLDER "/", strsep(&line, "\t"));
    const char *rest = line ?: "";
    owned_mem char *twin = xformat(FILES_FOLDER "/%s", rest);

    owned_entry struct archive_entry *entry = archive_entry_new();
    kind %= COUNT_OF(types);
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, types[kind] | 0700);
    archive_entry_set_uid(entry, getuid());
    archive_entry_set_gid(entry, getgid());
    archive_entry_set_size(entry, kind == 0 ? (int64_t)strlen(rest) : 0);
    archive_entry_copy_symlink(entry, types[kind] == AE_IFLNK ? rest : NULL);
    archive_entry_copy_hardlink(entry, kind == COUNT_OF(types) - 1 ? twin : NULL);
    if (archive_write_header(out, entry) >= ARCHIVE_WARN && kind == 0)
        archive_write_data(out, rest, strlen(rest));
}

static size_t pack(char *lines, char *bytes, size_t room)
{
    size_t size = 0;
    owned_archive struct archive *out = archive_write_new();
    archive_write_set_format_gnutar(out);
    archive_write_set_bytes_per_block(out, 0);
    archive_write_open_memory(out, bytes, room, &size);

    for (int count = 0; count < ENTRY_LIMIT && lines && *lines; count++) {
        char *line = strsep(&lines, "\n");
        if (*line)
            add_entry(out, line);
    }
    archive_write_close(out);
    return size;
}

static struct archive *reader_of(const char *bytes, size_t size)
{
    struct archive *in = archive_read_new();
    archive_read_support_format_tar(in);
    assert(archive_read_open_memory(in, bytes, size) == ARCHIVE_OK);
    return in;
}

static void check_manifest(const char *bytes, size_t size)
{
    owned_archive struct archive *in = reader_of(bytes, size);
    owned_mem char *build = NULL;
    if (import_read_manifest(in, &build, &(struct error){ 0 }) == 0)
        assert(!strchr(build, '/') && build[0] != '.' && strlen(build) < BUILD_ID_SIZE);
}

/* Whatever happens, nothing appears beside the root. */
static void check_unpacking(const char *bytes, size_t size)
{
    char outer[] = "/dev/shm/hutch-fuzz-XXXXXX";
    assert(mkdtemp(outer));
    owned_fd int folder = open(outer, O_RDONLY | O_CLOEXEC);
    assert(mkdirat(folder, "root", 0700) == 0);
    owned_fd int root = openat(folder, "root", O_RDONLY | O_CLOEXEC);

    owned_archive struct archive *in = reader_of(bytes, size);
    import_unpack(in, root, (struct import_limits){ 256 * KIB, UINT64_MAX }, &(struct error){ 0 });
    assert(tree_remove(folder, "root") == 0 && rmdir(outer) == 0);
}

static void fuzz(const char *text, size_t size)
{
    (void)size;
    static char bytes[128 * KIB];
    owned_mem char *lines = xstrdup(text);
    size_t packed = pack(lines, bytes, sizeof(bytes));
    check_manifest(bytes, packed);
    check_unpacking(bytes, packed);
}
