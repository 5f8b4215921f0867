#include "root/jailed/layer/view.h"

#include <limits.h>
#include <sys/xattr.h>

#include "lib/text.h"
#include "proto/draft_name.h"

#define READING (O_RDONLY | O_NOFOLLOW | O_NOATIME | O_NONBLOCK | O_CLOEXEC)

void dentry_free(struct dentry *dentry)
{
    while (dentry->count > 0)
        drop_fd(&dentry->folders[--dentry->count]);
}

int view_add(struct dentry *root, const struct jail *jail, const char *name, struct error *err)
{
    for (int i = 0, tree; (tree = jail_folder(jail, name, i)) >= 0; i++) {
        if (root->count == CHAIN_LIMIT)
            return error_set(err, EIO, "there are too many layers");
        if ((root->folders[root->count++] = fcntl(tree, F_DUPFD_CLOEXEC, 0)) < 0)
            return error_errno(err, "open a layer");
    }
    root->parent = root->folders[0];
    root->name = ".";
    return fstat(root->parent, &root->info) < 0 ? error_errno(err, "look at a layer") : 0;
}

/* Where a folder's lower parts are, or a stub's: a name in its parent, or a path from the root. */
struct lower_path {
    struct buffer path;
    bool ended;   /* nothing beneath shows through */
    bool is_file; /* it is a stub's path, and no folder's */
};

static void lower_path_free(struct lower_path *lower)
{
    buffer_free(&lower->path);
}

/* Adds the name by which the layers beneath know `folder`. */
static void extend_lower_path(struct lower_path *lower, int folder, const char *name)
{
    char opaque = 0, redirect[PATH_MAX] = "";
    if (fgetxattr(folder, OVERLAY_OPAQUE, &opaque, 1) == 1 && opaque == 'y')
        lower->ended = true;
    else if (fgetxattr(folder, OVERLAY_REDIRECT, redirect, sizeof(redirect) - 1) > 0)
        name = redirect;

    if (name[0] == '/') {
        buffer_truncate(&lower->path, 0);
        lower->ended = false;
    }
    buffer_add_text(&lower->path, name);
}

/* Follows the path in one layer, and rewrites it for the next. `found` stays -1 if it is not
 * there.
 */
static int follow_lower_path(struct lower_path *lower, int start, int *found, struct error *err)
{
    owned_buffer struct buffer path = lower->path;
    lower->path = (struct buffer){ 0 };
    owned_fd int folder = -1;

    for (char *rest = path.data, *name; (name = strsep(&rest, "/"));) {
        if (name != path.data)
            buffer_add_text(&lower->path, "/");
        if (!*name)
            continue;
        if (text_equal(name, ".."))
            return error_set(err, EIO, "a layer has a folder that leads out of it");

        int next = openat(folder < 0 ? start : folder, name,
                          lower->is_file && !rest ? READING : READING | O_DIRECTORY);
        if (next < 0 && errno != ENOENT && errno != ENOTDIR)
            return error_errno(err, "open a folder of a layer");
        if (next < 0) {
            lower->ended |= errno == ENOTDIR;
            buffer_printf(&lower->path, "%s%s%s", name, rest ? "/" : "", rest ?: "");
            return 0;
        }
        drop_fd(&folder);
        folder = next;
        extend_lower_path(lower, folder, name);
    }
    *found = take_fd(&folder);
    return 0;
}

static int gather_folders(const struct dentry *root, const struct dentry *parent,
                          struct dentry *child, struct error *err)
{
    owned_by(lower_path_free) struct lower_path lower = { 0 };
    buffer_add_text(&lower.path, child->name);
    while (child->count < root->count)
        child->folders[child->count++] = -1;

    for (int layer = child->layer; layer < root->count && !lower.ended; layer++) {
        int start = (buffer_text(&lower.path)[0] == '/' ? root : parent)->folders[layer];
        if (start >= 0 && follow_lower_path(&lower, start, &child->folders[layer], err) < 0)
            return error_result(err);
    }
    return 0;
}

int view_find(const struct dentry *root, const struct dentry *folder, const char *name,
              struct dentry *child, struct error *err)
{
    if (is_draft_name(name))
        return 0;

    for (int layer = 0; layer < folder->count; layer++) {
        struct stat info;
        if (folder->folders[layer] < 0)
            continue;
        if (fstatat(folder->folders[layer], name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
            if (errno == ENOENT)
                continue;
            return error_errno(err, "look at a file of a layer");
        }
        if (S_ISCHR(info.st_mode) && info.st_rdev == 0)
            return 0;

        *child = (struct dentry){ info, layer, folder->folders[layer], name, folder };
        return S_ISDIR(info.st_mode) ? gather_folders(root, folder, child, err) : 0;
    }
    return 0;
}

int dentry_open(const struct dentry *dentry, struct error *err)
{
    int fd = openat(dentry->parent, dentry->name, READING);
    if (fd < 0 && errno == EPERM) /* another owner's, in a mount */
        fd = openat(dentry->parent, dentry->name, READING & ~O_NOATIME);
    return fd < 0 ? error_errno(err, "open a file of a layer") : fd;
}

static bool is_stub(int fd)
{
    return fgetxattr(fd, OVERLAY_METACOPY, NULL, 0) >= 0;
}

bool dentry_is_stub(const struct dentry *file)
{
    if (!S_ISREG(file->info.st_mode))
        return false;
    owned_fd int fd = dentry_open(file, &(struct error){ 0 });
    return fd < 0 || is_stub(fd);
}

int dentry_open_contents(const struct dentry *file, int fd, struct error *err)
{
    if (!file->above || !is_stub(fd)) {
        int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        return copy < 0 ? error_errno(err, "open a file of a layer") : copy;
    }

    const struct dentry *root = file->above;
    while (root->above)
        root = root->above;
    owned_by(lower_path_free) struct lower_path lower = { .is_file = true };
    extend_lower_path(&lower, fd, file->name);

    for (int layer = file->layer + 1; layer < root->count && !lower.ended; layer++) {
        int start = (buffer_text(&lower.path)[0] == '/' ? root : file->above)->folders[layer];
        owned_fd int found = -1;
        if (start >= 0 && follow_lower_path(&lower, start, &found, err) < 0)
            return error_result(err);
        if (found >= 0 && !is_stub(found))
            return take_fd(&found);
    }
    return error_set(err, EIO, "the contents of a file are missing from the layers beneath it");
}
