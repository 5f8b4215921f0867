#include "root/jailed/snapshot/capture.h"

#include <sys/xattr.h>
#include <time.h>

#include "lib/metadata.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/draft_name.h"
#include "proto/snapshot_jobs.h"
#include "root/jailed/layer/copy.h"
#include "root/jailed/layer/hard_links.h"
#include "root/jailed/layer/inode_index.h"

/* The coarsest clock of a file system that can be mounted ticks once a second. */
#define SETTLING_SECONDS 2

struct capture {
    struct capture_job *job;
    int copies[LAYER_DEPTH_LIMIT + 1]; /* the folder that is being filled at each depth */
    int previous;
    bool takes_files;
    struct inode_index previous_index;
    struct buffer index;
    json_t *seen;

    /* The tree that is being copied, and where its current entry goes in the layer. */
    struct tree_walk walk;
    bool is_mount;
    struct buffer path;
    int depth;
};

/* A mount's ACLs and capabilities name ids that mean nothing in a layer. */
static bool xattr_is_plain(const char *name)
{
    return text_after(name, "user.") && xattr_is_portable(name);
}

/* Only folders of our own making lie on such a path. It fails for a file with very many links. */
static bool link_from(int root, const char *path, int to, const char *name)
{
    return path && linkat(root, path + strspn(path, "/"), to, name, 0) == 0;
}

/* The host is not frozen, so it may change a new file again without changing its ctime. */
static bool is_settled(const struct capture *capture, const struct stat *info)
{
    return !capture->is_mount || info->st_ctime <= time(NULL) - SETTLING_SECONDS;
}

static int capture_file(struct capture *capture, struct error *err)
{
    const struct tree_walk *walk = &capture->walk;
    const struct dentry file = { walk->info, .parent = walk->parent, .name = walk->name };
    const int to = capture->copies[capture->depth - 1];
    struct space_budget *budget = &capture->job->budget;

    const char *first_name = hard_links_find(capture->seen, &file.info, capture->path.data);
    uint64_t name = LINK_WEIGHT + (first_name ? strlen(file.name) : capture->path.size);
    budget->total += name;
    if (budget_spend(budget, to, name, err) < 0)
        return error_result(err);
    if (link_from(capture->copies[0], first_name, to, file.name))
        return 0;

    if (!first_name && is_settled(capture, &file.info))
        inode_index_add(&capture->index, &file.info, capture->path.data);
    budget->total += weight_of(&file.info);
    if (link_from(capture->previous, inode_index_find(&capture->previous_index, &file.info), to,
                  file.name))
        return 0;
    if (capture->takes_files && link_from(file.parent, file.name, to, file.name))
        return budget_adopt(budget, weight_of(&file.info), err);
    if (budget_spend(budget, to, weight_of(&file.info), err) < 0)
        return error_result(err);
    if (!capture->is_mount)
        return copy_file(&file, to, xattr_is_of_layer, err);

    int status = copy_file(&file, to, xattr_is_plain, err);
    return status == -ENOENT || status == -EACCES ? 0 : status;
}

static int begin_folder(struct capture *capture, struct error *err)
{
    const struct tree_walk *walk = &capture->walk;
    int *copy = &capture->copies[capture->depth];
    if (walk->depth > 0 && (*copy = dir_create(copy[-1], walk->name, err)) < 0)
        return *copy;
    capture->job->budget.total += weight_of(&walk->info);
    return budget_spend(&capture->job->budget, *copy, weight_of(&walk->info), err);
}

static int end_folder(struct capture *capture, struct error *err)
{
    const struct tree_walk *walk = &capture->walk;
    int *copy = &capture->copies[capture->depth];
    int status = metadata_copy(walk->folder, &walk->info, *copy,
                               capture->is_mount ? xattr_is_plain : xattr_is_of_layer, err);
    if (capture->depth > 0)
        drop_fd(copy);
    return status;
}

/* The sandbox's own files stay beneath a mount that is not copied, but the host's do not. */
static bool is_covered(const struct capture *capture)
{
    for (const struct captured_mount *mount = capture->job->mounts;
         mount < capture->job->mounts + ATTACHMENT_SLOTS && mount->path[0]; mount++) {
        if ((mount->is_copied || capture->is_mount) && text_equal(mount->path, capture->path.data))
            return true;
    }
    return false;
}

static bool is_left_out(struct capture *capture)
{
    struct tree_walk *walk = &capture->walk;
    if (walk->depth == 0 || walk->step == WALK_LEAVE)
        return false;
    if (is_draft_name(walk->name) || is_covered(capture))
        return true;
    if (!capture->is_mount || S_ISREG(walk->info.st_mode) || S_ISLNK(walk->info.st_mode))
        return false;
    return !S_ISDIR(walk->info.st_mode) ||
           (walk_open_searchable(walk) < 0 && (errno == EACCES || errno == ENOENT));
}

static int capture_entry(struct capture *capture, struct error *err)
{
    struct tree_walk *walk = &capture->walk;
    bool too_deep = capture->depth > LAYER_DEPTH_LIMIT;
    if (too_deep && !capture->job->may_cut)
        return tree_refuse_depth(capture->path.data, LAYER_DEPTH_LIMIT, err);
    if (too_deep || is_left_out(capture)) {
        capture->job->was_cut |= too_deep;
        walk_skip(walk);
        return 0;
    }
    if (walk->step == WALK_FILE)
        return capture_file(capture, err);
    return (walk->step == WALK_ENTER ? begin_folder : end_folder)(capture, err);
}

/* Fills the folder that `path` and `depth` stand at. */
static int capture_tree(struct capture *capture, int from, struct error *err)
{
    const size_t top_size = capture->path.size;
    const int top_depth = capture->depth;
    capture->walk = walk_begin(from, ".", 0);

    int more;
    while ((more = walk_next(&capture->walk)) > 0) {
        buffer_truncate(&capture->path, top_size);
        buffer_add_text(&capture->path, buffer_text(&capture->walk.path));
        capture->depth = top_depth + capture->walk.depth;
        if (capture_entry(capture, err) < 0)
            return error_result(err);
    }
    if (more < 0)
        return error_errno(err, "list a folder of the sandbox");
    walk_end(&capture->walk);
    return 0;
}

/* As at a start, a folder takes the place of whatever else is in the way. */
static int open_step(int parent, const char *name, bool is_last, struct error *err)
{
    bool was_in_way = unlinkat(parent, name, 0) == 0;
    bool is_new = mkdirat(parent, name, 0755) == 0;
    owned_fd int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || (is_new && fchmod(folder, 0755) < 0) ||
        ((is_last || was_in_way) && fsetxattr(folder, OVERLAY_OPAQUE, "y", 1, 0) < 0))
        return error_errno(err, "make a folder for a mount's copy");
    return take_fd(&folder);
}

static int capture_mount(struct capture *capture, const char *path, int from, struct error *err)
{
    owned_mem char *names = xstrdup(path + 1);
    capture->depth = 0;
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        int *copy = &capture->copies[++capture->depth];
        if ((*copy = open_step(copy[-1], name, !rest, err)) < 0)
            return *copy;
    }

    capture->is_mount = true;
    buffer_truncate(&capture->path, 0);
    buffer_add_text(&capture->path, path);
    return capture_tree(capture, from, err);
}

static int capture_all(const struct jail *jail, bool takes_files, struct error *err)
{
    struct capture capture = {
        .job = jail->data,
        .copies = { jail_folder(jail, "to", 0) },
        .previous = jail_folder(jail, "previous", 0),
        .takes_files = takes_files,
        .seen = json_object(),
    };
    inode_index_load(&capture.previous_index, STDIN_FILENO);
    if (capture_tree(&capture, jail_folder(jail, "from", 0), err) < 0)
        return error_result(err);

    for (int i = 0; i < ATTACHMENT_SLOTS; i++) {
        const struct captured_mount *mount = &capture.job->mounts[i];
        if (mount->is_copied &&
            capture_mount(&capture, mount->path, jail_folder(jail, "mount", i), err) < 0)
            return error_result(err);
    }
    return capture.job->writes_index ? inode_index_store(&capture.index, STDOUT_FILENO, err) : 0;
}

int capture_run(const struct jail *jail, struct error *err)
{
    return capture_all(jail, false, err);
}

int capture_take(const struct jail *jail, struct error *err)
{
    return capture_all(jail, true, err);
}
