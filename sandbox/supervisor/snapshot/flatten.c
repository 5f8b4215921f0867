#include "sandbox/supervisor/snapshot/flatten.h"

#include "sandbox/supervisor/snapshot/copy.h"
#include "sandbox/supervisor/snapshot/delta.h"
#include "sandbox/supervisor/snapshot/twins.h"

struct flattening {
    int root, folder; /* being filled */
    json_t *seen;
    struct allowance *allowance;
};

static int add_file(struct delta *delta, const struct node *file, struct error *err)
{
    struct flattening *flat = delta->context;
    const char *twin = twin_of(flat->seen, &file->info, delta->path.data);
    if (twin && linkat(flat->root, twin + 1, flat->folder, file->name, 0) == 0)
        return 0;

    /* The image is on another mount, so a file of its own is never linked. */
    flat->allowance->total += weight_of(&file->info);
    if (linkat(file->parent, file->name, flat->folder, file->name, 0) == 0)
        return 0;
    return allowance_spend(flat->allowance, weight_of(&file->info), err)
               ?: copy_file(file, flat->folder, err);
}

static int fill_folder(struct delta *delta, const struct node *before, const struct node *after,
                       int folder, struct error *err)
{
    struct flattening *flat = delta->context;
    int outer = flat->folder;
    flat->folder = folder;
    int status = delta_descend(delta, before, after, err);
    flat->folder = outer;

    flat->allowance->total += weight_of(&after->info);
    return status
               ?: copy_attributes(after->folders[after->layer], &after->info, folder,
                                  ATTRIBUTES_PORTABLE, err);
}

static int add_entry(struct delta *delta, const struct node *before, const struct node *after,
                     struct error *err)
{
    const struct flattening *flat = delta->context;
    uint64_t name = LINK_WEIGHT + strlen(basename(delta->path.data));
    flat->allowance->total += name;
    if (allowance_spend(flat->allowance, name, err) < 0)
        return error_result(err);

    if (!node_exists(after))
        return mknodat(flat->folder, before->name, S_IFCHR, 0) < 0
                   ? error_errno(err, "make a whiteout")
                   : 0;
    if (!S_ISDIR(after->info.st_mode))
        return add_file(delta, after, err);

    owned_fd int folder = make_folder(flat->folder, after->name, err);
    if (folder < 0 || allowance_spend(flat->allowance, 4 * KIB, err) < 0)
        return error_result(err);
    return fill_folder(delta, before, after, folder, err);
}

int flatten_chain(const struct chain *chain, int to, struct allowance *allowance, struct error *err)
{
    json_auto_t *seen = json_object();
    struct flattening flat = { to, to, seen, allowance };
    owned_delta struct delta delta = { .visit = add_entry, .context = &flat };

    allowance->total = 0;
    return delta_open_over_image(&delta, chain, err)
               ?: fill_folder(&delta, &delta.before, &delta.after, to, err);
}
