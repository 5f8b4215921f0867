#include "root/supervisor/snapshot/jobs.h"

#include "lib/io.h"
#include "lib/text.h"
#include "proto/space.h"
#include "root/fs/storage_btrfs.h"

#define INDEX_FILE "origins"
#define DIFF_SIZE_LIMIT (128 * MIB)

int job_show_chain(struct jail_call *call, const char *side, const struct chain *chain,
                   struct error *err)
{
    owned_mem char *image = xformat("%s-image", side);
    for (int i = 0; i < chain->count; i++) {
        if (jail_show(call, i < chain->count - 1 ? side : image, AT_FDCWD, chain->trees[i], err) <
            0)
            return error_result(err);
    }
    return 0;
}

static int show_sides(struct jail_call *call, const char *images, const char *before,
                      const char *after, struct error *err)
{
    owned_chain struct chain earlier = { 0 };
    owned_chain struct chain later = { 0 };
    if (chain_load(images, before, &earlier, err) < 0 || chain_load(images, after, &later, err) < 0)
        return error_result(err);
    return job_show_chain(call, "before", &earlier, err)
               ?: job_show_chain(call, "after", &later, err);
}

static int show_tree(struct jail_call *call, const char *name, const char *folder,
                     struct error *err)
{
    owned_mem char *tree = xformat("%s/upper", folder);
    return jail_show(call, name, AT_FDCWD, tree, err);
}

/* -1 if the layer has none. */
static int open_index(const char *folder)
{
    owned_mem char *path = xformat("%s/" INDEX_FILE, folder);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int create_index(int layer, struct error *err)
{
    int fd = openat(layer, INDEX_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "write the list of a layer's files") : fd;
}

/* The limits stay ours, whatever the job has done to its copy. */
static void take_spending(struct space_budget *budget, const struct space_budget *copy)
{
    budget->spent = copy->spent;
    budget->total = copy->total;
}

int job_capture(const char *upper, const struct binds *binds, const char *previous, int to,
                int layer, struct space_budget *budget, bool *too_deep, struct error *err)
{
    struct capture_job job = { *budget, .writes_index = layer >= 0, .may_cut = too_deep };
    owned_jail_call struct jail_call call = jail_call_of("capture", &job, sizeof(job));
    for (size_t i = 0; binds && i < binds->count; i++) {
        snprintf(job.mounts[i].path, sizeof(job.mounts[i].path), "%s", binds->list[i].path);
        job.mounts[i].is_copied = binds->list[i].kind == ATTACH_FOLDER;
        if (jail_show(&call, "mount", binds->list[i].tree, ".", err) < 0)
            return error_result(err);
    }

    owned_fd int earlier_index = call.input = previous ? open_index(previous) : -1;
    owned_fd int index = call.output = layer < 0 ? -1 : create_index(layer, err);
    if ((layer >= 0 && index < 0) ||
        (earlier_index >= 0 && show_tree(&call, "previous", previous, err) < 0) ||
        jail_show(&call, "from", AT_FDCWD, upper, err) < 0 ||
        jail_show(&call, "to", to, ".", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);

    take_spending(budget, &job.budget);
    if (too_deep && job.was_cut)
        *too_deep = true;
    return 0;
}

int job_precopy(const char *upper, struct precopy_job job, int layer, int peer, struct error *err)
{
    owned_jail_call struct jail_call call = jail_call_of("precopy", &job, sizeof(job));
    if (mkdirat(layer, "incoming", 0700) < 0 || mkdirat(layer, "upper", 0700) < 0)
        return error_errno(err, "make a folder");

    owned_fd int index = call.output = create_index(layer, err);
    if (index < 0 || jail_show(&call, "from", AT_FDCWD, upper, err) < 0 ||
        jail_show(&call, "incoming", layer, "incoming", err) < 0 ||
        jail_show(&call, "to", layer, "upper", err) < 0 || jail_call_start(&call, err) < 0)
        return error_result(err);

    struct pollfd watched[] = { { call.process, POLLIN }, { peer, POLLRDHUP } };
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    return watched[1].revents ? error_set(err, ECANCELED, "the backup was given up")
                              : jail_call_wait(&call, err);
}

int job_flatten(const struct chain *chain, int to, struct space_budget *budget, struct error *err)
{
    struct space_budget copy = *budget;
    owned_jail_call struct jail_call call = jail_call_of("flatten", &copy, sizeof(copy));
    if (job_show_chain(&call, "after", chain, err) < 0 ||
        jail_show(&call, "to", to, ".", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);
    take_spending(budget, &copy);
    return 0;
}

int job_share(const char *previous, const char *tree, struct error *err)
{
    owned_jail_call struct jail_call call = jail_call_of("share", NULL, 0);
    if (show_tree(&call, "before", previous, err) < 0 ||
        jail_show(&call, "after", AT_FDCWD, tree, err) < 0)
        return error_result(err);
    return jail_call_run(&call, err);
}

int job_diff(const char *images, const char *before, const char *after,
             const struct snapshot_request *request, struct buffer *json, struct error *err)
{
    struct diff_job job = {
        .request = *request,
        .keeps_inodes = storage_can_snapshot(before) && storage_can_snapshot(after) &&
                        chain_same_lineage(before, after),
    };
    const char *name = !json ? "compare" : request->patch ? "patch" : "diff";
    owned_jail_call struct jail_call call = jail_call_of(name, &job, sizeof(job));
    owned_fd int index = call.input = text_after(after, SANDBOXES_DIR) ? open_index(before) : -1;
    if (show_sides(&call, images, before, after, err) < 0)
        return error_result(err);
    if (!json)
        return jail_call_run(&call, err) ?: job.differs != 0;

    owned_fd int output = jail_call_start_piped(&call, &call.output, err);
    if (output < 0)
        return output;
    if (read_to_end(output, DIFF_SIZE_LIMIT, json) < 0)
        return error_errno(err, "read the differences");
    return jail_call_wait(&call, err);
}

int job_protect(const char *images, const struct supervisor_request *request, int sandbox_dir,
                struct error *err)
{
    struct protect_job job = { { space_reserve(), UINT64_MAX }, request->hardening };
    owned_jail_call struct jail_call call = jail_call_of("protect", &job, sizeof(job));
    owned_mem char *before = layer_folder(request->snapshot.base);
    owned_mem char *after = layer_folder(request->snapshot.id);
    if (show_sides(&call, images, before, after, err) < 0 ||
        jail_show(&call, "to", sandbox_dir, "upper", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);
    return syncfs(sandbox_dir) < 0 ? error_errno(err, "write the protected files to disk") : 0;
}
