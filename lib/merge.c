#include "lib/merge.h"

#include "lib/io.h"
#include "lib/text.h"
#include "lib/tree.h"

#define DEPTH_LIMIT 256
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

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

static bool is_interpreter(const char *path)
{
    const char *name = basename(path);
    owned_mem char *folder = xformat("/%.*s", (int)(name - path), path);
    return text_ends_with(folder, "/bin/") &&
           (text_after(name, "python") || text_after(name, "pypy"));
}

bool link_is_harmless(const char *path, const char *target)
{
    int depth = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    return link_stays_inside(target, depth) || (is_interpreter(path) && is_interpreter(target));
}

struct merge {
    struct tree_walk walk; /* of the source */
    enum link_policy links;
    bool keep_modes;
    bool moving;                  /* false on the pass that only checks */
    int targets[DEPTH_LIMIT + 1]; /* the target's folder at each depth, or -1 if it has none */
    int count;
};

static void merge_end(struct merge *merge)
{
    walk_end(&merge->walk);
    while (merge->count > 0)
        drop_fd(&merge->targets[--merge->count]);
}

static int check_link(const struct tree_walk *walk, struct error *err)
{
    const char *path = walk->path.data + 1;
    owned_mem char *target = link_read(walk->parent, walk->name);
    if (!target || link_is_harmless(path, target))
        return 0;
    return error_set(err, EINVAL,
                     "the archive's link %.200s leads outside, to %.200s; use tar "
                     "itself if you trust it",
                     path, target);
}

/* Only root can move a read-only folder, or what is in it. Returns its mode if it was that, or 0.
 */
static mode_t make_writable(int dir, const char *name)
{
    struct stat info;
    bool changed = faccessat(dir, name, W_OK, AT_EACCESS) < 0 &&
                   fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode) &&
                   fchmodat(dir, name, info.st_mode | S_IWUSR, AT_SYMLINK_NOFOLLOW) == 0;
    return changed ? info.st_mode : 0;
}

static int copy_mode(const struct tree_walk *walk, const struct stat *old, struct error *err)
{
    /* A link has no mode to set. */
    if (fchmodat(walk->parent, walk->name, old->st_mode & ACCESSPERMS, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno != EOPNOTSUPP)
        return error_errno(err, "%s", walk->path.data + 1);
    return 0;
}

static int move_entry(struct tree_walk *walk, int to, struct error *err)
{
    const char *name = walk->name;
    mode_t mode = walk->step == WALK_ENTER ? make_writable(walk->parent, name) : 0;
    if (renameat(walk->parent, name, to, name) < 0 ||
        (mode && fchmodat(to, name, mode, AT_SYMLINK_NOFOLLOW) < 0))
        return error_errno(err, "%s", walk->path.data + 1);
    walk_skip(walk);
    return 0;
}

static int merge_entry(struct merge *merge, struct error *err)
{
    struct tree_walk *walk = &merge->walk;
    const int to = merge->targets[merge->count - 1];
    struct stat old;
    bool exists = fstatat(to, walk->name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    bool is_folder = walk->step == WALK_ENTER;
    if (exists && is_folder != S_ISDIR(old.st_mode))
        return error_set(err, EEXIST,
                         "%.400s is a folder in the %s but not in the %s; delete it first",
                         walk->path.data + 1, is_folder ? "archive" : "target",
                         is_folder ? "target" : "archive");

    if (merge->keep_modes && exists && S_ISREG(old.st_mode) && copy_mode(walk, &old, err) < 0)
        return error_result(err);
    if (merge->moving && !(exists && is_folder))
        return move_entry(walk, to, err);
    if (!is_folder)
        return merge->links == LINKS_ALL ? 0 : check_link(walk, err);
    if (walk->depth > DEPTH_LIMIT)
        return error_set(err, EINVAL, "the archive's folders nest more than %d deep", DEPTH_LIMIT);
    if (merge->moving)
        make_writable(walk->parent, walk->name);
    merge->targets[merge->count++] = openat(to, walk->name, FOLDER_FLAGS);
    return 0;
}

static int merge_pass(struct merge *merge, int to_dir, const char *to, struct error *err)
{
    struct tree_walk *walk = &merge->walk;
    merge->targets[merge->count++] = openat(to_dir, to, FOLDER_FLAGS);
    if (merge->targets[0] < 0 && (errno != ENOENT || merge->moving))
        return error_errno(err, "%s", to);

    int more;
    while ((more = walk_next(walk)) > 0) {
        if (walk->step == WALK_LEAVE)
            drop_fd(&merge->targets[--merge->count]);
        else if (walk->depth > 0 && merge_entry(merge, err) < 0)
            return error_result(err);
    }
    return more < 0 ? error_errno(err, "%s", walk->path.data + (walk->path.size > 0)) : 0;
}

int merge_folder(int from_dir, const char *from, int to_dir, const char *to, enum link_policy links,
                 bool keep_modes, struct error *err)
{
    const struct tree_walk source = walk_begin(from_dir, from, WALK_TYPES_ONLY);
    owned_by(merge_end) struct merge checking = { source, links };
    owned_by(merge_end) struct merge moving = { source, links, keep_modes, .moving = true };
    if (merge_pass(&checking, to_dir, to, err) < 0)
        return error_result(err);

    /* Another call may make the folder at the same moment, and then ours is merged into that. */
    if (faccessat(to_dir, to, F_OK, 0) < 0 && renameat(from_dir, from, to_dir, to) == 0)
        return 0;
    make_writable(from_dir, from);
    return merge_pass(&moving, to_dir, to, err);
}
