#include "lib/merge.h"

#include <limits.h>

#include "lib/io.h"
#include "lib/text.h"

#define DEPTH_LIMIT 256

/* Leading ".." climb real folders. One after a name could climb out of wherever a link led. */
bool link_stays_inside(const char *target, int depth)
{
    owned_mem char *copy = xstrdup(target);
    for (char *rest = copy; rest;) {
        const char *part = strsep(&rest, "/");
        if (text_equal(part, "..") && depth-- <= 0)
            return false;
        if (*part && !text_equal(part, ".") && !text_equal(part, ".."))
            depth = 0;
    }
    return target[0] != '/';
}

struct walk {
    bool moving; /* false on the pass that only checks */
    int depth;
    struct buffer path;
};

static int walk_folder(struct walk *walk, int from, int to, struct error *err);

static int check_link(const struct walk *walk, int from, const char *name, struct error *err)
{
    char target[PATH_MAX] = "";
    if (readlinkat(from, name, target, sizeof(target) - 1) < 0 ||
        link_stays_inside(target, walk->depth))
        return 0;
    return error_set(err, EINVAL,
                     "the archive's link %.200s leads outside, to %.200s; use tar "
                     "itself if you trust it",
                     walk->path.data, target);
}

static int walk_entry(struct walk *walk, int from, int to, const struct dirent *entry,
                      struct error *err)
{
    const char *name = entry->d_name;
    struct stat old;
    bool exists = fstatat(to, name, &old, AT_SYMLINK_NOFOLLOW) == 0,
         is_folder = entry->d_type == DT_DIR;
    if (exists && is_folder != S_ISDIR(old.st_mode))
        return error_set(
            err, EEXIST, "%.400s is a folder in the %s but not in the %s; delete it first",
            walk->path.data, is_folder ? "archive" : "target", is_folder ? "target" : "archive");

    if (walk->moving && !(exists && is_folder))
        return renameat(from, name, to, name) < 0 ? error_errno(err, "%s", walk->path.data) : 0;
    if (!is_folder)
        return check_link(walk, from, name, err);

    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    owned_fd int inner_from = openat(from, name, flags);
    owned_fd int inner_to = openat(to, name, flags);
    buffer_add_text(&walk->path, "/");
    walk->depth++;
    int status = walk_folder(walk, inner_from, inner_to, err);
    walk->depth--;
    return status;
}

static int walk_folder(struct walk *walk, int from, int to, struct error *err)
{
    if (walk->depth > DEPTH_LIMIT)
        return error_set(err, EINVAL, "the archive's folders nest more than %d deep", DEPTH_LIMIT);
    owned_dir DIR *dir = dir_open(from, ".");
    if (!dir)
        return error_errno(err, "%s", buffer_text(&walk->path));

    size_t prefix = walk->path.size;
    for (struct dirent *entry; (entry = dir_next(dir));) {
        buffer_truncate(&walk->path, prefix);
        buffer_add_text(&walk->path, entry->d_name);
        if (walk_entry(walk, from, to, entry, err) < 0)
            return error_result(err);
    }
    return 0;
}

int merge_folder(int from, int to, struct error *err)
{
    struct walk walk = { 0 };
    int status = walk_folder(&walk, from, to, err);

    buffer_truncate(&walk.path, 0);
    walk.moving = true;
    if (status == 0)
        status = walk_folder(&walk, from, to, err);
    buffer_free(&walk.path);
    return status;
}
