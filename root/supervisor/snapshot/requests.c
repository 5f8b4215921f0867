#include "root/supervisor/snapshot/requests.h"

#include "lib/io.h"
#include "lib/text.h"
#include "root/fs/freezer.h"
#include "root/fs/storage_btrfs.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/lifecycle.h"
#include "root/supervisor/snapshot/retention.h"
#include "root/supervisor/snapshot/save.h"

/* A link that names the sandbox, in a layer that shares files with it until it is replaced. */
#define TAKEN_LINK "taken"

static int freeze(const struct context *context, struct freeze *frozen, struct error *err)
{
    return freezer_hold(frozen, &context->host->cgroups, context->subtree, err);
}

static int save_frozen(const struct context *context, struct save *save, struct error *err)
{
    /* A layer's ids are relative, so there a folder's owner is 0. */
    if (context->request->snapshot.with_mounts &&
        binds_open(context->request, &(struct id_range){ 0 }, &save->capture.binds, err) < 0)
        return error_result(err);

    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    owned_freeze struct freeze frozen = { 0 };
    return freeze(context, &frozen, err) ?: save_sandbox(save, sandbox_dir, err);
}

int snapshot_save(const struct context *context, struct error *err)
{
    owned_save struct save save = save_begin(context);
    if (access(save.layer, F_OK) < 0 &&
        (save_frozen(context, &save, err) < 0 || save_finish(&save, err) < 0 ||
         save_publish(&save, err) < 0))
        return error_result(err);
    return save_weigh(&save, err);
}

static int draft_replacement(const struct save *save, const char *sandbox_dir, struct error *err)
{
    const struct supervisor_request *request = save->context->request;
    owned_fd int draft = layers_draft_replacement(request->sandbox, request->snapshot.base,
                                                  request->snapshot.id, err);
    if (draft < 0 || !request->snapshot.keep_protected || !request->hardening.protect[0])
        return draft < 0 ? draft : 0;

    const char *images = save->context->host->images;
    struct protect_job job = { { save->capture.job.budget.reserve, UINT64_MAX },
                               request->hardening };
    owned_jail_call struct jail_call call = jail_call_of("protect", &job, sizeof(job));
    owned_mem char *wanted = layer_folder(request->snapshot.base);
    if (job_show_chain(&call, "before", images, wanted, err) < 0 ||
        job_show_chain(&call, "after", images, sandbox_dir, err) < 0 ||
        jail_show(&call, "to", draft, "upper", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);
    return syncfs(draft) < 0 ? error_errno(err, "write the protected files to disk") : 0;
}

/* It is frozen until it is killed, so the snapshot has its last write and a failure ends nothing.
 */
static int save_and_replace(struct save *save, const char *sandbox_dir, struct error *err)
{
    const struct context *context = save->context;
    owned_mem char *mark = xformat("%s/" TAKEN_LINK, save->draft);
    owned_fd int wanted = layer_hold(context->request->snapshot.base, err);
    owned_freeze struct freeze frozen = { 0 };

    /* An attempt that was cut short may have left a layer, and the sandbox has run on since. */
    if (wanted < 0 || layers_discard(save->layer, err) < 0 || freeze(context, &frozen, err) < 0 ||
        save_sandbox(save, sandbox_dir, err) < 0 || save_finish(save, err) < 0 ||
        draft_replacement(save, sandbox_dir, err) < 0)
        return error_result(err);
    if (symlink(context->request->sandbox, mark) < 0 && errno != ENOENT)
        return error_errno(err, "mark the layer");
    if (save_publish(save, err) < 0 || lifecycle_kill(context, err) < 0)
        return error_result(err);
    return layers_replace(context->request->sandbox, err);
}

/* Takes the mark away. If the restore was cut short, the layer would change, and goes too. */
static int settle_and_weigh(const struct save *save, struct error *err)
{
    owned_mem char *mark = xformat("%s/" TAKEN_LINK, save->layer), *id = link_read(AT_FDCWD, mark);
    owned_mem char *sandbox_dir = id ? sandbox_folder(id) : NULL;
    if (id && chain_same_lineage(save->layer, sandbox_dir) && layers_discard(save->layer, err) < 0)
        return error_result(err);
    unlink(mark);
    return save_weigh(save, err);
}

int snapshot_put_back(const struct context *context, struct error *err)
{
    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    owned_mem char *lineage = chain_read_link(sandbox_dir, "lineage");
    owned_save struct save save = save_begin(context);

    /* It makes only folders and names, and frees as many, so it may borrow from the reserve. */
    save.capture.takes_files = true;
    save.capture.job.budget.reserve /= 4;
    if (!text_equal(lineage, context->request->snapshot.id) &&
        save_and_replace(&save, sandbox_dir, err) < 0)
        return error_result(err);
    return settle_and_weigh(&save, err);
}

int snapshot_weigh(const struct context *context, struct error *err)
{
    owned_save struct save save = save_begin(context);
    return settle_and_weigh(&save, err);
}

int snapshot_send_diff(const struct context *context, struct error *err)
{
    const struct snapshot_request *request = &context->request->snapshot;
    bool live = !request->id[0];
    owned_mem char *before = layer_folder(request->base);
    owned_mem char *after =
        live ? sandbox_folder(context->request->sandbox) : layer_folder(request->id);

    owned_fd int base = layer_hold(request->base, err);
    owned_fd int other = base < 0 || live ? -1 : layer_hold(request->id, err);
    owned_freeze struct freeze frozen = { 0 };
    if (base < 0 || (live ? freeze(context, &frozen, err) : other) < 0)
        return error_result(err);

    struct diff_job job = {
        .request = *request,
        .keeps_inodes = storage_can_snapshot(before) && storage_can_snapshot(after) &&
                        chain_same_lineage(before, after),
    };
    owned_jail_call struct jail_call call =
        jail_call_of(request->patch ? "patch" : "diff", &job, sizeof(job));
    owned_fd int index = call.input = job_open_index(live ? before : NULL);
    if (job_show_chain(&call, "before", context->host->images, before, err) < 0 ||
        job_show_chain(&call, "after", context->host->images, after, err) < 0)
        return error_result(err);
    return job_run_on_stream(&call, context->peer, err);
}

int snapshot_release_layer(const struct context *context, struct error *err)
{
    if (layer_release(context->request->snapshot.id, err) < 0)
        return error_result(err);
    layers_collect();
    return 0;
}

int snapshot_keep(const struct context *context, struct error *err)
{
    return layer_keep(context->request->snapshot.id, err);
}

void snapshots_thaw_leftovers(const struct cgroups *cgroups)
{
    json_auto_t *subtrees = cgroup_subtrees(cgroups, CONTROLLER_FREEZER);
    for (size_t i = 0; i < json_array_size(subtrees); i++) {
        const char *subtree = json_text(json_array_get(subtrees, i));
        owned_fd int lock = layers_lock(basename(subtree), &(struct error){ 0 });
        freezer_await_thaw(cgroups, subtree);
    }
}
