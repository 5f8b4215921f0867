#include "root/jailed/snapshot/stubs.h"

#include <sys/xattr.h>

#include "lib/metadata.h"
#include "lib/tree.h"
#include "proto/space_budget.h"
#include "root/jailed/layer/hard_links.h"
#include "root/jailed/layer/view.h"

struct stubs {
    struct tree_walk walk;
    int folders[LAYER_DEPTH_LIMIT + 1]; /* the one that is being filled at each depth */
    json_t *seen;
};

/* A file with one name gets a stub too, because a later snapshot may link to it. */
static int add_stub(struct stubs *stubs, struct error *err)
{
    const struct tree_walk *walk = &stubs->walk;
    const int to = stubs->folders[walk->depth - 1];
    const char *first_name = hard_links_find(stubs->seen, &walk->info, walk->path.data);
    if (first_name && linkat(stubs->folders[0], first_name + 1, to, walk->name, 0) == 0)
        return 0;

    owned_fd int file =
        dentry_open(&(struct dentry){ .parent = walk->parent, .name = walk->name }, err);
    if (file < 0)
        return file;
    owned_fd int stub = openat(to, walk->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (stub < 0 || ftruncate(stub, walk->info.st_size) < 0 ||
        fsetxattr(stub, OVERLAY_METACOPY, "", 0, 0) < 0)
        return error_errno(err, "make a stub");
    return metadata_copy(file, &walk->info, stub, xattr_is_portable, err);
}

/* A folder of stubs is neither opaque nor redirected, so it adds to the layer's own. */
static int add_entry(struct stubs *stubs, struct error *err)
{
    const struct tree_walk *walk = &stubs->walk;
    if (walk->depth > LAYER_DEPTH_LIMIT)
        return tree_refuse_depth(walk->path.data, LAYER_DEPTH_LIMIT, err);
    if (walk->step == WALK_FILE)
        return S_ISREG(walk->info.st_mode) ? add_stub(stubs, err) : 0;

    int *folder = &stubs->folders[walk->depth];
    if (walk->step == WALK_ENTER)
        return walk->depth > 0 ? *folder = dir_create(folder[-1], walk->name, err) : 0;

    owned_fd int filled = *folder;
    return metadata_copy(walk->folder, &walk->info, filled, xattr_is_portable, err);
}

int stubs_make(const struct jail *jail, struct error *err)
{
    struct stubs stubs = {
        .walk = walk_begin(jail_folder(jail, "from", 0), ".", 0),
        .folders = { jail_folder(jail, "to", 0) },
        .seen = json_object(),
    };

    int more;
    while ((more = walk_next(&stubs.walk)) > 0) {
        if (budget_spend(jail->data, stubs.folders[0], 4 * KIB, err) < 0 ||
            add_entry(&stubs, err) < 0)
            return error_result(err);
    }
    return more < 0 ? error_errno(err, "list a folder of a layer") : 0;
}
