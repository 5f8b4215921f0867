#include "root/jailed/snapshot/patch.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/git_patch.h"
#include "lib/text.h"
#include "proto/guest.h"
#include "root/fs/caps.h"

#define DIFF_PROGRAM "/usr/bin/diff"
#define DIFF_LABELS "--- a\n+++ b\n"
#define DIFF_SECONDS 5
#define DIFF_TROUBLE 2

bool patch_can_show(const struct dentry *dentry)
{
    return S_ISREG(dentry->info.st_mode) || S_ISLNK(dentry->info.st_mode);
}

static bool is_too_large(const struct dentry *file)
{
    return file->info.st_size > (off_t)PATCH_FILE_LIMIT;
}

static int load_side(struct patch_side *side, const struct dentry *file, struct error *err)
{
    if (S_ISLNK(file->info.st_mode)) {
        owned_mem char *target = link_read(file->parent, file->name);
        buffer_add_text(&side->content, target ?: "");
        side->mode = S_IFLNK;
    }
    if (!S_ISREG(file->info.st_mode))
        return 0;

    side->mode = S_IFREG | (file->info.st_mode & ACCESSPERMS);
    if (is_too_large(file))
        return 0;

    owned_fd int fd = dentry_open(file, err);
    owned_fd int contents = fd < 0 ? fd : dentry_open_contents(file, fd, err);
    if (contents >= 0 && read_to_end(contents, PATCH_FILE_LIMIT, &side->content) < 0)
        return error_errno(err, "read a file of a layer");
    return contents < 0 ? contents : 0;
}

static bool is_text(const struct buffer *content)
{
    const char *text = buffer_text(content);
    return strlen(text) == content->size && utf8_valid_prefix(text, content->size) == content->size;
}

static bool are_equal(const struct buffer *one, const struct buffer *other)
{
    return one->size == other->size && !memcmp(buffer_text(one), buffer_text(other), one->size);
}

/* The jail's "/" is in memory, and its own. */
static int write_side(const char *path, const struct patch_side *side)
{
    owned_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : write_all(fd, side->content.data, side->content.size);
}

/* Returns only on failure. */
static void become_diff(const struct patch_side *old, const struct patch_side *new, int output)
{
    const struct rlimit seconds = { DIFF_SECONDS, DIFF_SECONDS };
    if (write_side("/old", old) == 0 && write_side("/new", new) == 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && setrlimit(RLIMIT_CPU, &seconds) == 0 &&
        caps_set(0, &(struct error){ 0 }) == 0)
        execle(DIFF_PROGRAM, "diff", "--unified", "--text", "--label=a", "--label=b", "/old",
               "/new", NULL, (char *[]){ NULL });
}

/* Appends the hunks. Returns 1 when it gave up. */
static int run_diff(struct buffer *into, const struct patch_side *old, const struct patch_side *new,
                    struct error *err)
{
    owned_fd int output = open("/patch", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    pid_t pid = output < 0 ? -1 : fork();
    if (pid == 0) {
        become_diff(old, new, output);
        _exit(DIFF_TROUBLE);
    }

    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        return error_errno(err, "run " DIFF_PROGRAM);
    if (WIFSIGNALED(status))
        return 1;
    if (WEXITSTATUS(status) >= DIFF_TROUBLE)
        return error_set(err, EIO, DIFF_PROGRAM " failed; install diffutils on the server");
    if (lseek(output, sizeof(DIFF_LABELS) - 1, SEEK_SET) < 0 ||
        read_to_end(output, 8 * PATCH_FILE_LIMIT, into) < 0)
        return error_errno(err, "read a patch");
    return 0;
}

static void add_label(struct buffer *into, const char *prefix, const char *path, mode_t mode)
{
    git_patch_add_name(into, mode ? prefix : "", mode ? path : "/dev/null");
}

int patch_add(struct buffer *into, enum patch_form form, const char *path,
              const struct dentry *before, const struct dentry *after, struct error *err)
{
    owned_patch_side struct patch_side old = { 0 };
    owned_patch_side struct patch_side new = { 0 };
    if (load_side(&old, before, err) < 0 || load_side(&new, after, err) < 0)
        return error_result(err);

    bool binary = !is_text(&old.content) || !is_text(&new.content);
    owned_buffer struct buffer hunks = { 0 };
    int left_out = is_too_large(before) || is_too_large(after) ? 1
                   : are_equal(&old.content, &new.content)     ? 0
                   : binary                                    ? form != PATCH_OF_WORKSPACE
                                                               : run_diff(&hunks, &old, &new, err);
    const char *name = path + strlen(form == PATCH_OF_WORKSPACE ? WORKSPACE "/" : "/");
    if (left_out == 0)
        git_patch_add(into, name, &old, &new, binary ? NULL : &hunks);
    if (left_out <= 0)
        return left_out;

    buffer_printf(into, "%s files ", binary ? "Binary" : "Large");
    add_label(into, "a/", name, old.mode);
    buffer_add_text(into, " and ");
    add_label(into, "b/", name, new.mode);
    buffer_add_text(into, " differ\n");
    return 1;
}
