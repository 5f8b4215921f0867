#include "root/jailed/snapshot/precopy.h"

#include "lib/tree.h"
#include "proto/snapshot_jobs.h"
#include "root/jailed/layer/copy.h"
#include "root/jailed/layer/inode_index.h"

/* A sandbox could keep making folders ahead of the walk. */
#define PRECOPY_SECONDS 600
#define ENOUGH 1

struct precopy {
    int incoming, copies; /* a file is made under its own name, and kept under its inode's */
    struct space_budget *budget;
    struct buffer index;
};

static bool is_before(struct timespec one, struct timespec other)
{
    return one.tv_sec != other.tv_sec ? one.tv_sec < other.tv_sec : one.tv_nsec < other.tv_nsec;
}

/* If the file changes meanwhile, or another takes its name, then so does the ctime that is noted.
 */
static int copy_settled(struct precopy *precopy, const struct dentry *file, struct error *err)
{
    owned_mem char *name = xformat("%ju", (uintmax_t)file->info.st_ino);
    if (file->info.st_nlink > 1 && faccessat(precopy->copies, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    /* Holes could be filled ahead of the copying, which would then take more than was allowed. */
    if ((uint64_t)file->info.st_size > weight_of(&file->info))
        return 0;
    if (budget_spend(precopy->budget, precopy->copies, weight_of(&file->info), err) < 0)
        return ENOUGH;

    if (copy_file(file, precopy->incoming, xattr_is_of_layer, err) == 0 &&
        renameat2(precopy->incoming, file->name, precopy->copies, name, RENAME_NOREPLACE) == 0)
        inode_index_add(&precopy->index, &file->info, name);
    else
        unlinkat(precopy->incoming, file->name, 0);
    return 0;
}

int precopy_run(const struct jail *jail, struct error *err)
{
    struct precopy_job *job = jail->data;
    const int copies = jail_folder(jail, "to", 0);
    struct precopy precopy = { dir_create(copies, "incoming", err), copies, &job->budget };
    if (precopy.incoming < 0)
        return error_result(err);
    const int64_t deadline = deadline_in(PRECOPY_SECONDS);

    owned_walk struct tree_walk walk = walk_begin(jail_folder(jail, "from", 0), ".", 0);
    for (int more; (more = walk_next(&walk)) != 0 && clock_ms() < deadline;) {
        const struct dentry file = { walk.info, .parent = walk.parent, .name = walk.name };
        if (walk.depth == LAYER_DEPTH_LIMIT)
            walk_skip(&walk);
        if (more > 0 && !S_ISDIR(file.info.st_mode) && is_before(file.info.st_ctim, job->settled) &&
            copy_settled(&precopy, &file, err) == ENOUGH)
            break;
    }
    return inode_index_store(&precopy.index, STDOUT_FILENO, err);
}
