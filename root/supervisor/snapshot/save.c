#include "root/supervisor/snapshot/save.h"

#include <inttypes.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/images.h"
#include "proto/layout.h"
#include "proto/space.h"
#include "root/fs/storage.h"
#include "root/fs/storage_btrfs.h"
#include "root/supervisor/snapshot/jobs.h"
#include "root/supervisor/snapshot/retention.h"
#include "root/supervisor/trash.h"

struct save save_begin(const char *images, const struct snapshot_request *request)
{
    struct error gone;
    int hold = request->previous[0] ? layer_hold(request->previous, &gone) : -1;
    return (struct save){
        .images = images,
        .request = request,
        .previous = hold < 0 ? NULL : layer_folder(request->previous),
        .previous_hold = hold,
        .images_hold = -1,
        .draft = -1,
        .budget = { space_reserve() + request->headroom, request->room, request->promised },
    };
}

void save_end(struct save *save)
{
    struct error err;
    if (layers_remove_draft(save->request->id, &err) < 0)
        log_warn("%s", err.text);
    free(save->previous);
    drop_fd(&save->previous_hold);
    drop_fd(&save->images_hold);
    drop_fd(&save->draft);
    chain_free(&save->unflattened);
    binds_free(&save->binds);
}

static char *draft_path(const struct save *save, const char *rest)
{
    return xformat(TRASH_DIR "/%s%s", save->request->id, rest);
}

static int open_draft(struct save *save, struct error *err)
{
    owned_fd int trash = open(TRASH_DIR, O_PATH | O_CLOEXEC);
    if (layers_remove_draft(save->request->id, err) < 0 ||
        budget_check_host(&save->budget, trash, 0, err) < 0)
        return error_result(err);
    save->draft = dir_create(trash, save->request->id, err);
    return save->draft < 0 ? save->draft : 0;
}

/*
 * Call it last while the sandbox is frozen. Waits until the file system's clock has moved on, so
 * that no later change can have the ctime of an earlier one. `scratch` is any open file there.
 */
static int await_clock_tick(int scratch, struct error *err)
{
    struct stat info;
    for (int64_t first = -1; futimens(scratch, NULL) == 0 && fstat(scratch, &info) == 0;) {
        int64_t now = info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
        if (first >= 0 && now != first)
            return 0;
        if (first >= 0)
            usleep(500);
        first = now;
    }
    return error_errno(err, "read the file system's clock");
}

static int snapshot_subvolume(const char *sandbox_dir, const char *parent, const char *name,
                              struct error *err)
{
    owned_mem char *target = xformat("%s/%s", parent, name);
    if (storage_snapshot(sandbox_dir, target) < 0)
        return error_errno(err, "take a btrfs snapshot");
    owned_fd int scratch = open(TRASH_DIR, O_RDONLY | O_CLOEXEC);
    return await_clock_tick(scratch, err);
}

static int copy_upper(struct save *save, const char *sandbox_dir, const char *into,
                      struct error *err)
{
    owned_mem char *upper = xformat("%s/upper", sandbox_dir);
    owned_fd int tree = dir_create(save->draft, into, err);
    if (tree < 0 || job_capture(upper, &save->binds, save->previous, tree, save->draft,
                                &save->budget, NULL, err) < 0)
        return error_result(err);
    return await_clock_tick(save->draft, err);
}

/* Nothing could be built on one more layer, so this one takes in all that are beneath it. */
static int save_for_flattening(struct save *save, const char *sandbox_dir, struct error *err)
{
    bool is_subvolume = save->binds.count == 0 && storage_can_snapshot(sandbox_dir);
    free(save->unflattened.trees[0]);
    save->unflattened.trees[0] = draft_path(save, is_subvolume ? "/scratch/upper" : "/scratch");

    owned_mem char *draft = draft_path(save, "");
    return is_subvolume ? snapshot_subvolume(sandbox_dir, draft, "scratch", err)
                        : copy_upper(save, sandbox_dir, "scratch", err);
}

int save_sandbox(struct save *save, const char *sandbox_dir, struct error *err)
{
    owned_chain struct chain chain = { 0 };
    save->images_hold = images_hold(save->images);
    if (chain_load(save->images, sandbox_dir, &chain, err) < 0)
        return error_result(err);

    bool too_long = chain.count == CHAIN_LIMIT;
    if (!too_long && save->binds.count == 0 && storage_can_snapshot(sandbox_dir))
        return snapshot_subvolume(sandbox_dir, LAYERS_DIR, save->request->id, err);

    if (open_draft(save, err) < 0 || chain_copy_link(sandbox_dir, "image", save->draft, err) < 0 ||
        chain_copy_link(sandbox_dir, "lineage", save->draft, err) < 0)
        return error_result(err);
    if (!too_long)
        return chain_copy_link(sandbox_dir, "base", save->draft, err)
                   ?: copy_upper(save, sandbox_dir, "upper", err);

    save->unflattened = chain;
    chain = (struct chain){ 0 };
    return save_for_flattening(save, sandbox_dir, err);
}

int save_open_scratch(struct save *save, struct error *err)
{
    return open_draft(save, err) ?: dir_create(save->draft, "scratch", err);
}

int save_lay_on(struct save *save, const char *build, struct error *err)
{
    owned_mem char *draft = draft_path(save, "");
    save->images_hold = images_hold(save->images);
    if (symlinkat(build, save->draft, "image") < 0)
        return error_errno(err, "name the layer's image");
    if (chain_load(save->images, draft, &save->unflattened, err) < 0)
        return error_result(err);

    free(save->unflattened.trees[0]);
    save->unflattened.trees[0] = draft_path(save, "/scratch");
    return 0;
}

static int flatten_draft(struct save *save, struct error *err)
{
    struct space_budget *budget = &save->budget;
    owned_fd int tree = dir_create(save->draft, "upper", err);
    if (tree < 0 || job_flatten(&save->unflattened, tree, budget, err) < 0)
        return error_result(err);

    owned_mem char *draft = draft_path(save, "");
    owned_mem char *scratch = draft_path(save, "/scratch");
    if (storage_remove(scratch) < 0)
        return error_errno(err, "remove a scratch tree");

    /* It keeps the files of the layers that it took in, when those have gone. */
    if (!save->previous || !chain_same_lineage(draft, save->previous))
        budget->spent = budget->total;
    return budget_check_room(budget->spent, budget->room, err);
}

static int publish_draft(const struct save *save, struct error *err)
{
    owned_mem char *draft = draft_path(save, "");
    owned_mem char *layer = layer_folder(save->request->id);
    owned_mem char *size = xformat("%" PRIu64 " %" PRIu64, save->budget.spent, save->budget.total);

    if (symlinkat(size, save->draft, "size") < 0 || syncfs(save->draft) < 0 ||
        rename(draft, layer) < 0 || sync_folder(LAYERS_DIR) < 0)
        return error_errno(err, "store the layer");
    return 0;
}

/* A subvolume is weighed once it is there. */
static int check_subvolume(const struct save *save, struct error *err)
{
    struct supervisor_reply weight = { 0 };
    if (save->budget.room == UINT64_MAX ||
        (save_weigh(save, &weight, err) == 0 &&
         budget_check_room(weight.disk, save->budget.room, err) == 0))
        return 0;
    owned_mem char *layer = layer_folder(save->request->id);
    storage_remove(layer);
    return error_result(err);
}

int save_finish(struct save *save, struct error *err)
{
    if (save->draft < 0)
        return check_subvolume(save, err);
    if (save->unflattened.count > 0 && flatten_draft(save, err) < 0)
        return error_result(err);
    return publish_draft(save, err);
}

static int weigh_subvolume(const struct save *save, const char *layer,
                           struct supervisor_reply *reply, struct error *err)
{
    bool follows = save->previous && chain_same_lineage(layer, save->previous);
    if (storage_weigh(layer, follows ? save->previous : NULL, &reply->disk, &reply->total) < 0)
        return error_errno(err, "measure a btrfs snapshot");
    return 0;
}

int save_weigh(const struct save *save, struct supervisor_reply *reply, struct error *err)
{
    owned_mem char *layer = layer_folder(save->request->id);
    owned_fd int folder = open(layer, O_PATH | O_CLOEXEC);
    owned_mem char *build = folder < 0 ? NULL : link_read(folder, "image");
    if (!build)
        return error_set(err, errno == ENOENT ? ERROR_LAYER_MISSING : errno,
                         "there is no layer %s (%m)", save->request->id);
    snprintf(reply->image, sizeof(reply->image), "%.*s", (int)strlen(build) - (int)BUILD_STAMP_SIZE,
             build);

    owned_mem char *size = link_read(folder, "size");
    if (!size)
        return weigh_subvolume(save, layer, reply, err);
    char *rest;
    reply->disk = strtoull(size, &rest, 10);
    reply->total = strtoull(rest, NULL, 10);
    return 0;
}
