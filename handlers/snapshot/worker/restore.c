#include "core/cluster.h"
#include "core/history/save.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/settings.h"
#include "core/sandbox/target.h"
#include "core/snapshot/access.h"
#include "core/snapshot/lifecycle.h"
#include "core/snapshot/restrictions.h"
#include "handlers/history/worker/checkpoint.h"
#include "handlers/snapshot/worker/mounts.h"
#include "lib/text.h"

#define NOTABLE_SIZE (32 * MIB)

worker_handler snapshot_restore;

static int record_origin(struct sandbox *sandbox, const json_t *snapshot, struct error *err)
{
    owned_settings struct sandbox_settings settings = sandbox_settings_copy(&sandbox->settings);
    settings.snapshot = json_get_text(snapshot, "id");
    settings.image = json_get_text(snapshot, "image");
    return sandboxes_update(sandbox, sandbox->name, &settings, err);
}

static void explain(const struct call *call, const json_t *snapshot, json_t *result)
{
    const struct sandbox *sandbox = &call->sandbox;
    if (caller_is_agent(call->caller) && json_array_size(sandbox->settings.protect) > 0)
        json_add_message(result, "The paths in `protect` are as they were.");

    const char *origin = json_get_text(snapshot, "sandbox_id");
    if (origin && !text_equal(origin, sandbox->id))
        json_add_message(result, "The snapshot is of another sandbox, %s.", origin);
}

/* The restore starts the sandbox in any case, and it may be what mends one that cannot start. */
static void save_history(struct call *call)
{
    if (call->sandbox.state != SANDBOX_RUNNING && history_needs_base(&call->sandbox))
        lifecycle_start_here(&call->sandbox, &(struct error){ 0 });
    history_save_base(call);
}

static void explain_space(const char *replaced, json_t *result)
{
    json_auto_t *row = NULL;
    snapshots_find_by_id(replaced, &row, &(struct error){ 0 });
    uint64_t size = (uint64_t)json_get_integer(row, "size");
    if (size >= NOTABLE_SIZE)
        json_add_message(result, "The replaced files still take %s; snapshot_delete %s frees that.",
                         size_text(size).text, replaced);
}

static int restore_checkpoint(struct call *call, const char *id, json_t *result, struct error *err)
{
    if (target_connect(call, err) < 0)
        return error_result(err);
    sandbox_describe(&call->sandbox, result);
    return checkpoint_restore(call, id, json_object_get(call->arguments, "paths"), result, err);
}

int snapshot_restore(struct call *call, json_t *result, struct error *err)
{
    const char *given = json_get_text(call->arguments, "snapshot");
    if (is_checkpoint_id(given))
        return restore_checkpoint(call, given, result, err);

    struct sandbox *sandbox = &call->sandbox;
    json_auto_t *wanted = NULL;
    if (snapshot_find(call, "snapshot", SNAPSHOT_USE, &wanted, err) < 0)
        return error_result(err);

    const char *id = json_get_text(wanted, "id");
    bool has_paths = json_array_size(json_object_get(call->arguments, "paths")) > 0;
    if (has_paths && mounts_are_pinned(call, id))
        return restore_checkpoint(call, id, result, err);
    if (has_paths)
        return error_set(err, EINVAL,
                         "a snapshot is restored whole, unless it pins a checkpoint of the folders "
                         "that are mounted now; to bring back only `paths`, give a "
                         "checkpoint of the workspace's history (ck_...) in its place");
    if (json_get_flag(call->arguments, "dryRun"))
        return error_set(err, EINVAL,
                         "only a checkpoint (ck_...) has a dry run; snapshot_diff shows what has "
                         "changed since a snapshot");

    struct new_snapshot replaced = { .kind = "restore" };
    owned_fd int lock = lifecycle_lock_files(sandbox, err);
    if (lock < 0 || lifecycle_refuse_paused(sandbox, err) < 0 ||
        restrictions_check_restore(call, wanted, err) < 0 ||
        cluster->fetch_snapshot(call, id, err) < 0)
        return error_result(err);
    save_history(call);
    if (snapshot_take(call, &replaced, id, err) < 0)
        return error_result(err);
    history_note_restore(call);

    owned_mem char *notice =
        xformat("The sandbox was restored to the snapshot %s, and started again; jobs and sessions "
                "from before are gone.",
                id);
    if (record_origin(sandbox, wanted, err) < 0 || lifecycle_start_restored(sandbox, err) < 0 ||
        sandboxes_leave_notice(sandbox, notice, err) < 0)
        return error_prefix(
            err,
            "the files are restored and the old ones saved as %s, but the sandbox did not start",
            replaced.id);

    sandbox_describe(sandbox, result);
    json_set_text(result, "previousSnapshot", replaced.id);
    explain(call, wanted, result);
    explain_space(replaced.id, result);
    drop_fd(&lock); /* or a guest that stalls could hold up its stop */
    return mounts_restore(call, id, result, err);
}
