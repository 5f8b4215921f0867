#include "core/cluster/moving.h"

#include "core/attachments.h"
#include "core/cluster/copies.h"
#include "core/cluster/history.h"
#include "core/cluster/placement.h"
#include "core/cluster/rpc.h"
#include "core/history/save.h"
#include "core/sandbox/supervisor.h"
#include "core/snapshot/lifecycle.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/node.h"
#include "store/history/store.h"
#include "store/tables/node_files.h"
#include "store/tables/tenants.h"

int moving_find_node(const struct sandbox *sandbox, bool runs, json_t **node, struct error *err)
{
    if (attachments_of(sandbox).count > 0)
        return error_set(err, EBUSY, "it has folders or devices of this host, so it cannot move");

    struct placement_request wanted = placement_for_sandbox(sandbox, runs);
    wanted.except = node_name();
    return placement_find(&wanted, node, err);
}

int moving_send_sandbox(struct sandbox *sandbox, const json_t *node, struct error *err)
{
    struct call own = { .sandbox = *sandbox, .client = &(struct client){ 0 } };
    struct new_snapshot files = { .kind = "move", .tied_to = sandbox->id };
    if (snapshot_take(&own, &files, NULL, err) < 0)
        return error_result(err);

    const struct node_request offer = { node, "take_sandbox", sandbox->id, files.id,
                                        .has_history = history_exists(sandbox->id) };
    int status = node_files_offer_sandbox(sandbox->id, files.id, err);
    if (status >= 0)
        status = rpc_run(&offer, NULL, err);
    if (node_files_offer_sandbox(sandbox->id, NULL, err) < 0 ||
        sandboxes_find_by_id(sandbox->id, sandbox, err) < 0)
        return error_result(err);

    if (!node_holds(sandbox->row)) {
        log_info("%s has moved to %s", sandbox->id, json_get_text(sandbox->row, "node"));
        return 0;
    }
    snapshot_remove(files.id, &(struct error){ 0 });
    return status < 0 ? error_result(err) : call_refuse_moving(err);
}

static int refuse_withdrawn(struct error *err)
{
    return error_set(err, EBUSY, "it was changed while it was being moved");
}

/* What it had of a snapshot would not fit its own disk, so then it lies on this one instead. */
static int lay_files(const struct sandbox *sandbox, const char *snapshot, struct error *err)
{
    bool has_base = sandbox->settings.snapshot;
    struct supervisor_request request =
        supervisor_request(has_base ? SUPERVISOR_LAY : SUPERVISOR_UNPACK, sandbox);
    SET_NAME(request.snapshot.base, snapshot);

    /* It may have been here before, or on its way here. */
    history_delete(sandbox->id);
    if (node_files_put(sandbox->id, sandbox->tenant_id, err) < 0 ||
        supervisor_ask(SUPERVISOR_DESTROY, sandbox, err) < 0 ||
        copies_bring(NULL, snapshot, err) < 0)
        return error_result(err);
    return supervisor_run(NULL, &request, &(struct supervisor_reply){ 0 }, err);
}

int moving_take_sandbox(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    struct sandbox *sandbox = &call->sandbox;
    const char *id = json_get_text(call->arguments, "sandbox") ?: "";
    const char *snapshot = json_get_text(call->arguments, "snapshot");

    owned_fd int lock = lock_key(SANDBOX_LOCK_FILE, id, err);
    if (lock < 0 || sandboxes_find_by_id(id, sandbox, err) < 0)
        return error_result(err);
    if (node_holds(sandbox->row) || !text_equal(json_get_text(sandbox->row, "moving"), snapshot))
        return refuse_withdrawn(err);

    struct placement_request wanted = placement_for_sandbox(sandbox, false);
    wanted.only = node_name();

    json_auto_t *node = NULL;
    owned_named_lock struct named_lock placing = NO_NAMED_LOCK;
    struct supervisor_reply layer;
    bool has_history = json_get_flag(call->arguments, "hasHistory");
    if (lay_files(sandbox, snapshot, err) < 0 ||
        (has_history && history_fetch(sandbox, id, err) < 0) ||
        snapshot_weigh_layer(snapshot, &layer, err) < 0 ||
        placement_reserve(&wanted, &placing, &node, err) < 0)
        return error_result(err);

    int taken = node_files_take_sandbox(sandbox, snapshot, layer.disk, err);
    if (taken <= 0)
        return taken ?: refuse_withdrawn(err);
    return named_lock_commit(&placing, err);
}

int moving_send_snapshot(const json_t *snapshot, struct error *err)
{
    /* Beside the one before, it shares that one's files again. */
    json_auto_t *previous = NULL;
    if (json_get_text(snapshot, "previous"))
        snapshots_find_node(json_get_text(snapshot, "previous"), &previous, err);

    struct placement_request wanted = placement_for_tenant(
        json_get_text(snapshot, "tenant_id"), json_get_text(snapshot, "tenant_settings"));
    wanted.except = node_name();
    wanted.near = json_get_text(snapshot, "sandbox_node") ?: json_get_text(previous, "node");

    json_auto_t *node = NULL;
    const char *id = json_get_text(snapshot, "id");
    return placement_find(&wanted, &node, err)
               ?: rpc_run(&(struct node_request){ node, "take_snapshot", .snapshot = id }, NULL,
                          err);
}

int moving_take_snapshot(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    const char *id = json_get_text(call->arguments, "snapshot") ?: "";
    if (copies_bring(NULL, id, err) < 0)
        return error_result(err);

    /* Under the lock the copy cannot be let go between this look and the change of the row. */
    owned_fd int lock = lock_key(SNAPSHOT_LOCK_FILE, id, err);
    if (lock < 0 || node_files_put(id, NULL, err) < 0 ||
        snapshot_ask_about(SUPERVISOR_KEEP, id, err) < 0 ||
        node_files_take_snapshot(id, json_get_text(call->arguments, "from"), err) < 0)
        return error_result(err);
    return 0;
}
