#include "root/jailed/snapshot/share.h"

#include "proto/draft_name.h"
#include "root/jailed/layer/delta.h"
#include "root/jailed/layer/file_compare.h"
#include "root/jailed/layer/hard_links.h"

static bool may_be_same(const struct stat *old, const struct stat *new)
{
    return S_ISREG(new->st_mode) && new->st_nlink == 1 &&
           old->st_mtim.tv_sec == new->st_mtim.tv_sec &&
           old->st_mtim.tv_nsec == new->st_mtim.tv_nsec;
}

static int share_file(struct delta *delta, const struct dentry *before, const struct dentry *after,
                      struct error *err)
{
    /* Two files must not become two names of one. */
    if (!may_be_same(&before->info, &after->info) || dentry_is_stub(before) ||
        hard_links_find(delta->context, &before->info, delta->path.data))
        return 0;

    int differs =
        comparison_differs(&(struct comparison){ 0 }, delta->path.data, before, after, err);
    if (differs)
        return differs < 0 ? differs : 0;

    /* No link leaves a btrfs subvolume, and then the copy stays. */
    const struct draft_name spare = draft_name_new(DRAFT_OF_NEW);
    if (linkat(before->parent, before->name, after->parent, spare.text, 0) == 0 &&
        renameat(after->parent, spare.text, after->parent, after->name) < 0)
        return error_errno(err, "share a file with the snapshot before");
    return 0;
}

static int share_entry(struct delta *delta, const struct dentry *before, const struct dentry *after,
                       struct error *err)
{
    if (!S_ISDIR(before->info.st_mode) || !S_ISDIR(after->info.st_mode))
        return share_file(delta, before, after, err);

    const struct timespec times[] = { after->info.st_atim, after->info.st_mtim };
    if (delta_descend(delta, before, after, err) < 0)
        return error_result(err);
    return futimens(after->folders[0], times) < 0 ? error_errno(err, "set a folder's time") : 0;
}

int share_files(const struct jail *jail, struct error *err)
{
    json_auto_t *seen = json_object();
    owned_delta struct delta delta = { .visit = share_entry, .context = seen };
    return delta_open(&delta, jail, err) ?: share_entry(&delta, &delta.before, &delta.after, err);
}
