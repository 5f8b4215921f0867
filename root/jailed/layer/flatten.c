#include "root/jailed/layer/flatten.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "lib/metadata.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "root/jailed/layer/copy.h"
#include "root/jailed/layer/hard_links.h"

#define IMAGE_DEPTH_LIMIT 256

struct flattening {
    int root, folder; /* being filled */
    json_t *seen;
    struct space_budget *budget;
    const json_t *paths; /* only these, and as copies; or NULL */
};

static int add_file(struct delta *delta, const struct dentry *file, struct error *err)
{
    struct flattening *flat = delta->context;
    const char *first_name = hard_links_find(flat->seen, &file->info, delta->path.data);
    if (first_name && linkat(flat->root, first_name + 1, flat->folder, file->name, 0) == 0)
        return 0;

    /* A chain's image is on another mount, so a file of its own is never linked. */
    flat->budget->total += weight_of(&file->info);
    if (!flat->paths && !dentry_is_stub(file) &&
        linkat(file->parent, file->name, flat->folder, file->name, 0) == 0)
        return 0;
    return budget_spend(flat->budget, flat->root, weight_of(&file->info), err)
               ?: copy_file(file, flat->folder, xattr_is_portable, err);
}

static int fill_folder(struct delta *delta, const struct dentry *before, const struct dentry *after,
                       int folder, struct error *err)
{
    struct flattening *flat = delta->context;
    int outer = flat->folder;
    flat->folder = folder;
    int status = delta_descend(delta, before, after, err);
    flat->folder = outer;

    flat->budget->total += weight_of(&after->info);
    return status
               ?: metadata_copy(after->folders[after->layer], &after->info, folder,
                                xattr_is_portable, err);
}

static int add_entry(struct delta *delta, const struct dentry *before, const struct dentry *after,
                     struct error *err)
{
    const struct flattening *flat = delta->context;
    uint64_t name = LINK_WEIGHT + strlen(basename(delta->path.data));
    flat->budget->total += name;
    if (budget_spend(flat->budget, flat->root, name, err) < 0)
        return error_result(err);

    if (!dentry_exists(after))
        return mknodat(flat->folder, before->name, S_IFCHR, 0) < 0
                   ? error_errno(err, "make a whiteout")
                   : 0;
    if (!S_ISDIR(after->info.st_mode))
        return add_file(delta, after, err);

    owned_fd int folder = dir_create(flat->folder, after->name, err);
    if (folder < 0 || budget_spend(flat->budget, flat->root, 4 * KIB, err) < 0)
        return error_result(err);
    return fill_folder(delta, before, after, folder, err);
}

static int add_entry_in_paths(struct delta *delta, const struct dentry *before,
                              const struct dentry *after, struct error *err)
{
    const struct flattening *flat = delta->context;
    for (size_t i = 0; i < json_array_size(flat->paths); i++) {
        const char *path = json_string_value(json_array_get(flat->paths, i));
        if (pathname_within(delta->path.data, path) || pathname_within(path, delta->path.data))
            return add_entry(delta, before, after, err);
    }
    return 0;
}

int flatten_paths(struct delta *delta, const json_t *paths, int to, struct space_budget *budget,
                  struct error *err)
{
    json_auto_t *seen = json_object();
    struct flattening flat = { to, to, seen, budget, paths };
    delta->visit = add_entry_in_paths;
    delta->context = &flat;
    int status = delta_descend(delta, &delta->before, &delta->after, err);
    delta->context = NULL;
    return status;
}

int flatten_chain(const struct jail *jail, struct error *err)
{
    const int to = jail_folder(jail, "to", 0);
    json_auto_t *seen = json_object();
    struct flattening flat = { to, to, seen, jail->data };
    owned_delta struct delta delta = { .visit = add_entry, .context = &flat };

    flat.budget->total = 0;
    return delta_open_over_image(&delta, jail, err)
               ?: fill_folder(&delta, &delta.before, &delta.after, to, err);
}

/* No call takes a folder's descriptor and a name for attributes before Linux 6.13. */
static int remove_overlay_xattrs(const struct dentry *file)
{
    static char names[XATTR_LIST_MAX];
    ssize_t size = fchdir(file->parent) ?: llistxattr(file->name, names, sizeof(names));
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        if (text_after(names + at, OVERLAY_PREFIX) && lremovexattr(file->name, names + at) < 0)
            return -1;
    }
    return size < 0 && errno != ENOTSUP ? -1 : 0;
}

static int add_image_entry(struct delta *delta, const struct dentry *before,
                           const struct dentry *after, struct error *err)
{
    mode_t mode = after->info.st_mode;
    if (S_ISCHR(mode) || S_ISBLK(mode) || S_ISSOCK(mode))
        return 0;
    if (S_ISDIR(mode) && delta->depth > IMAGE_DEPTH_LIMIT)
        return error_set(err, ELOOP, "%.200s: folders are nested more than %d deep",
                         delta->path.data, IMAGE_DEPTH_LIMIT);
    if (!S_ISDIR(mode) && after->layer == 0 && remove_overlay_xattrs(after) < 0)
        return error_errno(err, "remove the overlay's attributes from %.300s", delta->path.data);
    return add_entry(delta, before, after, err);
}

/* It is all that differs from nothing. */
int flatten_image(const struct jail *jail, struct error *err)
{
    const int to = jail_folder(jail, "to", 0);
    json_auto_t *seen = json_object();
    struct space_budget unlimited = { .room = UINT64_MAX, .checked = UINT64_MAX };
    struct flattening flat = { to, to, seen, &unlimited };
    owned_delta struct delta delta = { .visit = add_image_entry, .context = &flat };

    if (view_add(&delta.after, jail, "upper", err) < 0 ||
        view_add(&delta.after, jail, "base", err) < 0)
        return error_result(err);
    return fill_folder(&delta, &delta.before, &delta.after, to, err);
}
