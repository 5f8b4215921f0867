#include "root/supervisor/snapshot/requests.h"

#include "lib/io.h"
#include "lib/text.h"
#include "root/fs/freezer.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/lifecycle.h"
#include "root/supervisor/snapshot/jobs.h"
#include "root/supervisor/snapshot/retention.h"
#include "root/supervisor/snapshot/save.h"

static int freeze(const struct context *context, struct freeze *frozen, struct error *err)
{
    return freezer_hold(frozen, &context->host->cgroups, context->subtree, err);
}

/* The sandbox's own link keeps its base only until the sandbox goes, or is restored. */
static int hold_base(const char *sandbox_dir, int *hold, struct error *err)
{
    owned_mem char *base = chain_read_link(sandbox_dir, "base");
    return base && (*hold = layer_hold(base, err)) < 0 ? *hold : 0;
}

static int save_frozen(const struct context *context, struct save *save, const char *sandbox_dir,
                       struct error *err)
{
    /* A layer's ids are relative, so there a folder's owner is 0. */
    if (save->request->with_mounts &&
        binds_open(context->request, &(struct id_range){ 0 }, &save->binds, err) < 0)
        return error_result(err);

    owned_freeze struct freeze frozen = { 0 };
    return freeze(context, &frozen, err) ?: save_sandbox(save, sandbox_dir, err);
}

int snapshot_save(const struct context *context, struct error *err)
{
    const struct snapshot_request *request = &context->request->snapshot;
    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    owned_mem char *layer = layer_folder(request->id);
    owned_by(save_end) struct save save = save_begin(context->host->images, request);
    owned_fd int hold = -1;

    if (access(layer, F_OK) < 0 &&
        (hold_base(sandbox_dir, &hold, err) < 0 ||
         save_frozen(context, &save, sandbox_dir, err) < 0 || save_finish(&save, err) < 0))
        return error_result(err);
    return save_weigh(&save, context->reply, err);
}

static int draft_replacement(const struct context *context, struct error *err)
{
    const struct supervisor_request *request = context->request;
    const struct snapshot_request *snapshot = &request->snapshot;
    owned_fd int draft =
        layers_draft_replacement(request->sandbox, snapshot->base, snapshot->id, err);
    if (draft < 0)
        return draft;
    return snapshot->keep_protected && request->hardening.protect[0]
               ? job_protect(context->host->images, request, draft, err)
               : 0;
}

/* It stays frozen until it is killed, so the snapshot has its last write and a failure ends
 * nothing.
 */
static int save_and_replace(const struct context *context, struct save *save,
                            const char *sandbox_dir, struct error *err)
{
    const struct snapshot_request *request = &context->request->snapshot;
    owned_fd int wanted = layer_hold(request->base, err);
    owned_fd int hold = -1;
    if (wanted < 0 || hold_base(sandbox_dir, &hold, err) < 0)
        return error_result(err);

    /* An attempt that was cut short may have left one, and the sandbox has run on since. */
    owned_mem char *layer = layer_folder(request->id);
    owned_freeze struct freeze frozen = { 0 };
    if (layers_discard(layer, err) < 0 || freeze(context, &frozen, err) < 0 ||
        save_sandbox(save, sandbox_dir, err) < 0 || save_finish(save, err) < 0 ||
        draft_replacement(context, err) < 0 || lifecycle_kill(context, err) < 0)
        return error_result(err);
    return layers_replace(context->request->sandbox, err);
}

int snapshot_put_back(const struct context *context, struct error *err)
{
    const struct snapshot_request *request = &context->request->snapshot;
    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    owned_mem char *lineage = chain_read_link(sandbox_dir, "lineage");
    owned_by(save_end) struct save save = save_begin(context->host->images, request);

    if (!text_equal(lineage, request->id) && save_and_replace(context, &save, sandbox_dir, err) < 0)
        return error_result(err);
    return save_weigh(&save, context->reply, err);
}

int snapshot_compare(const struct context *context, struct error *err)
{
    const char *base = context->request->snapshot.base;
    owned_mem char *before = layer_folder(base);
    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    owned_fd int hold = layer_hold(base, err);

    owned_freeze struct freeze frozen = { 0 };
    if (hold < 0 || freeze(context, &frozen, err) < 0)
        return error_result(err);
    int differs = job_diff(context->host->images, before, sandbox_dir, &context->request->snapshot,
                           NULL, err);
    context->reply->changed = differs > 0;
    return differs;
}

static int make_diff(const struct context *context, struct buffer *json, struct error *err)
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
    return job_diff(context->host->images, before, after, request, json, err);
}

int snapshot_send_diff(const struct context *context, struct error *err)
{
    owned_buffer struct buffer json = { 0 };
    return make_diff(context, &json, err) ?: context_send(context, &json, err);
}

int snapshot_weigh(const struct context *context, struct error *err)
{
    owned_by(save_end) struct save save =
        save_begin(context->host->images, &context->request->snapshot);
    return save_weigh(&save, context->reply, err);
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
