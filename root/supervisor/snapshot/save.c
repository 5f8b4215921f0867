#include "root/supervisor/snapshot/save.h"

#include <inttypes.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/tree.h"
#include "proto/errors.h"
#include "proto/layout.h"
#include "proto/space.h"
#include "root/fs/storage.h"
#include "root/fs/storage_btrfs.h"
#include "root/supervisor/snapshot/retention.h"
#include "root/supervisor/trash.h"

struct save save_begin(const struct context *context)
{
    const struct snapshot_request *request = &context->request->snapshot;
    struct space_budget budget = { space_reserve() + request->headroom, request->room,
                                   request->promised };
    int hold = request->previous[0] ? layer_hold(request->previous, &(struct error){ 0 }) : -1;
    return (struct save){
        .context = context,
        .draft = xformat(TRASH_DIR "/%s", request->id),
        .layer = layer_folder(request->id),
        .capture.job = { budget, .writes_index = true },
        .capture.previous = hold < 0 ? NULL : layer_folder(request->previous),
        .previous_hold = hold,
        .images_hold = -1,
    };
}

void save_end(struct save *save)
{
    struct error err;
    if (layers_remove_draft(basename(save->draft), &err) < 0)
        log_warn("%s", err.text);
    free(save->draft);
    free(save->layer);
    free(save->capture.previous);
    binds_free(&save->capture.binds);
    drop_fd(&save->previous_hold);
    drop_fd(&save->images_hold);
}

int save_prepare(struct save *save, struct error *err)
{
    owned_fd int trash = open(TRASH_DIR, O_PATH | O_CLOEXEC);
    return layers_remove_draft(basename(save->draft), err)
               ?: budget_check_host(&save->capture.job.budget, trash, 0, err);
}

/* Waits until the file system's clock has moved on, so that no later change has an old ctime. */
static int await_clock_tick(struct error *err)
{
    struct stat info;
    for (int64_t first = -1;
         utimensat(AT_FDCWD, TRASH_DIR, NULL, 0) == 0 && stat(TRASH_DIR, &info) == 0;) {
        int64_t now = info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec;
        if (first >= 0 && now != first)
            return 0;
        if (first >= 0)
            usleep(500);
        first = now;
    }
    return error_errno(err, "read the file system's clock");
}

int save_sandbox(struct save *save, const char *sandbox_dir, struct error *err)
{
    owned_chain struct chain chain = { 0 };
    save->images_hold = images_hold(save->context->host->images);
    if (chain_load(save->context->host->images, sandbox_dir, &chain, err) < 0)
        return error_result(err);

    /* Nothing could be built on one more layer. Any other btrfs snapshot needs no draft. */
    save->flattens = chain.count > LAYER_LIMIT;
    bool is_final = !save->flattens && job_copies_subvolume(sandbox_dir, &save->capture);
    if ((!is_final && save_prepare(save, err) < 0) ||
        job_copy_folder(sandbox_dir, is_final ? save->layer : save->draft, &save->capture, err) < 0)
        return error_result(err);
    return await_clock_tick(err);
}

static bool follows_previous(const struct save *save, const char *folder)
{
    return save->capture.previous && chain_same_lineage(folder, save->capture.previous);
}

static int flatten(struct save *save, struct error *err)
{
    struct space_budget *budget = &save->capture.job.budget;
    owned_jail_call struct jail_call call = jail_call_of("flatten", budget, sizeof(*budget));
    owned_fd int draft = open(save->draft, O_PATH | O_CLOEXEC);
    owned_fd int tree = dir_create(draft, "flat", err);
    if (tree < 0 ||
        job_show_chain(&call, "after", save->context->host->images, save->draft, err) < 0 ||
        jail_show(&call, "to", tree, ".", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);
    if (tree_remove(draft, "upper") < 0 || tree_remove(draft, "base") < 0 ||
        renameat(draft, "flat", draft, "upper") < 0)
        return error_errno(err, "put a flattened tree in place");

    /* It keeps the files of the layers that it took in, when those have gone. */
    if (!follows_previous(save, save->draft))
        budget->spent = budget->total;
    return 0;
}

int save_finish(struct save *save, struct error *err)
{
    const uint64_t room = save->context->request->snapshot.room;
    if (access(save->draft, F_OK) == 0)
        return (save->flattens ? flatten(save, err) : 0)
                   ?: budget_check_room(save->capture.job.budget.spent, room, err);

    /* A subvolume is weighed once it is there. */
    if (room == UINT64_MAX || (save_weigh(save, err) == 0 &&
                               budget_check_room(save->context->reply->disk, room, err) == 0))
        return 0;
    storage_remove(save->layer);
    return error_result(err);
}

int save_publish(const struct save *save, struct error *err)
{
    const struct space_budget *budget = &save->capture.job.budget;
    owned_mem char *size = xformat("%" PRIu64 " %" PRIu64, budget->spent, budget->total);
    if (access(save->layer, F_OK) == 0)
        return 0;

    owned_fd int draft = open(save->draft, O_RDONLY | O_CLOEXEC);
    if (symlinkat(size, draft, "size") < 0 || syncfs(draft) < 0 ||
        rename(save->draft, save->layer) < 0 || sync_folder(LAYERS_DIR) < 0)
        return error_errno(err, "store the layer");
    return 0;
}

int save_weigh(const struct save *save, struct error *err)
{
    struct supervisor_reply *reply = save->context->reply;
    owned_mem char *build = chain_read_link(save->layer, "image");
    if (!build)
        return error_set(err, errno == ENOENT ? ERROR_LAYER_MISSING : errno,
                         "there is no layer %s (%m)", basename(save->layer));
    snprintf(reply->image, sizeof(reply->image), "%.*s", (int)strlen(build) - (int)BUILD_STAMP_SIZE,
             build);

    owned_mem char *size = chain_read_link(save->layer, "size");
    if (size) {
        char *rest;
        reply->disk = strtoull(size, &rest, 10);
        reply->total = strtoull(rest, NULL, 10);
        return 0;
    }
    const char *earlier = follows_previous(save, save->layer) ? save->capture.previous : NULL;
    return storage_weigh(save->layer, earlier, &reply->disk, &reply->total, err);
}
