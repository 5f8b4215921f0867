/*
 * The entries of a backup. Each line is a type, a path, and after a tab a link's target or the
 * contents. They are packed here, because a fuzzer would not get past a tar's checksums.
 */
#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/field.h"
#include "root/jailed/backup/draft.h"
#include "root/jailed/backup/finish.h"
#include "root/jailed/backup/reader.h"
#include "tests/fuzz/fuzz.h"

#define ENTRY_LIMIT 12
#define HARD_LINK 'h'

static int state;

static mode_t type_of(char letter)
{
    static const char letters[] = "dlpcb";
    static const mode_t types[] = { AE_IFDIR, AE_IFLNK, AE_IFIFO, AE_IFCHR, AE_IFBLK };
    const char *found = strchr(letters, letter);
    return found ? types[found - letters] : AE_IFREG;
}

static void add_entry(struct archive *out, char *line)
{
    char letter = *line++;
    mode_t type = type_of(letter);
    const char *path = strsep(&line, "\t"), *rest = line ?: "";
    bool has_contents = type == AE_IFREG && letter != HARD_LINK;

    owned_entry struct archive_entry *entry = archive_entry_new();
    archive_entry_copy_pathname(entry, path);
    archive_entry_set_mode(entry, type | 0700);
    archive_entry_set_uid(entry, getuid());
    archive_entry_set_gid(entry, getgid());
    archive_entry_set_size(entry, has_contents ? (int64_t)strlen(rest) : 0);
    archive_entry_copy_symlink(entry, type == AE_IFLNK ? rest : NULL);
    archive_entry_copy_hardlink(entry, letter == HARD_LINK ? rest : NULL);
    if (archive_write_header(out, entry) >= ARCHIVE_WARN && has_contents)
        archive_write_data(out, rest, strlen(rest));
}

static size_t pack(char *lines, char *bytes, size_t room)
{
    size_t size = 0;
    owned_archive struct archive *out = archive_write_new();
    archive_write_set_format_gnutar(out);
    archive_write_set_bytes_per_block(out, 0);
    archive_write_open_memory(out, bytes, room, &size);

    for (int count = 0; count < ENTRY_LIMIT && lines; count++) {
        char *line = strsep(&lines, "\n");
        if (line[0] && line[1] && line[1] != '\t')
            add_entry(out, line);
    }
    archive_write_close(out);
    return size;
}

static int make_sandbox_folder(const char *id, struct error *err)
{
    owned_mem char *home = xformat("sandboxes/%s", id);
    return mkdirat(state, home, 0700) < 0 ? error_errno(err, "make %s", home) : 0;
}

static int make_root(int outer, const char *name)
{
    assert(mkdirat(outer, name, 0700) == 0);
    return openat(outer, name, O_RDONLY | O_CLOEXEC);
}

/* The fuzzer's text stands in for a list that a subverted first job wrote. */
static void write_pairs(int draft, const char *name, const char *text, size_t size)
{
    owned_mem char *pairs = xstrndup(text, size);
    size = strlen(pairs);
    for (char *end = pairs; (end = strpbrk(end, "\t\n")); end++)
        *end = '\0';
    owned_fd int file = openat(draft, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    assert(write_all(file, pairs, size) == 0);
}

/* Whatever happens, nothing appears beside the roots, and the bait keeps its one name. */
static void check_unpacking(struct archive *in, const char *text, size_t size)
{
    char path[] = "/dev/shm/hutch-fuzz-XXXXXX";
    assert(mkdtemp(path));
    owned_fd int outer = open(path, O_RDONLY | O_CLOEXEC);
    owned_fd int images = make_root(outer, "images");
    state = make_root(outer, "state");
    owned_fd int builds = make_root(state, "builds"), draft = make_root(state, DRAFT_DIR);
    for (const char *const *name =
             CHOICES("sandboxes", "layers", "released", "db", "history", "secrets");
         *name; name++)
        assert(mkdirat(state, *name, 0700) == 0);
    assert(mkdirat(builds, "old", 0700) == 0);
    assert(mknodat(outer, "bait", S_IFREG | 0600, 0) == 0);

    json_auto_t *summary = NULL;
    owned_buffer struct buffer links = { 0 };
    const struct destination to = { state, &links, make_sandbox_folder };
    reader_unpack(in, &to, &summary, &(struct error){ 0 });

    write_pairs(draft, DRAFT_LINKS, text, size % 2 ? size : 0);
    write_pairs(draft, DRAFT_NAMES, text, size % 2 ? 0 : size);
    assert(renameat(state, DRAFT_DIR, builds, ".draft") == 0 &&
           renameat(state, "builds", images, "builds") == 0);
    restore_finish(&(struct restored){ state, images, builds, ".draft" }, &(struct error){ 0 });
    close(state);

    struct stat bait;
    assert(fstatat(outer, "bait", &bait, 0) == 0 && bait.st_nlink == 1 && bait.st_size == 0);
    assert(unlinkat(builds, "old", AT_REMOVEDIR) == 0);
    assert(tree_remove(outer, "state") == 0 && tree_remove(outer, "images") == 0);
    assert(unlinkat(outer, "bait", 0) == 0 && rmdir(path) == 0);
}

static void fuzz(const char *text, size_t size)
{
    static char bytes[128 * KIB];
    owned_mem char *lines = xstrdup(text);
    size_t packed = pack(lines, bytes, sizeof(bytes));

    owned_archive struct archive *in = archive_read_new();
    archive_read_support_format_tar(in);
    if (archive_read_open_memory(in, bytes, packed) != ARCHIVE_OK)
        return;

    if (reader_check_manifest(in, &(struct error){ 0 }) == 0)
        check_unpacking(in, text, size);
}
