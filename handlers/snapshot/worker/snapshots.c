#include "core/call/scope.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/pins.h"
#include "core/sandbox/target.h"
#include "core/snapshot/access.h"
#include "core/snapshot/lifecycle.h"
#include "handlers/history/worker/checkpoint.h"
#include "handlers/history/worker/list.h"
#include "handlers/snapshot/worker/mounts.h"

worker_handler snapshot_create, snapshot_list, snapshot_get, snapshot_update, snapshot_delete;

int snapshot_create(struct call *call, json_t *result, struct error *err)
{
    struct new_snapshot snapshot = { .kind = "manual",
                                     .name = json_get_text(call->arguments, "name"),
                                     .copies_mounts = true };
    owned_fd int lock = lifecycle_lock_files(&call->sandbox, err);
    if (lock < 0 || snapshot_take(call, &snapshot, NULL, err) < 0 ||
        snapshot_describe_by_id(snapshot.id, result, err) < 0)
        return error_result(err);

    mounts_explain_snapshot(call, result);
    return 0;
}

static int list_history(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *page = json_object();
    json_set_flag(call->arguments, "fold", !json_get_flag(call->arguments, "all"));
    if (history_list(call, page, err) < 0)
        return error_result(err);
    json_object_set_new(result, "snapshots", json_array());
    json_object_set(result, "history", json_object_get(page, "entries"));
    json_set_flag(result, "truncated", json_object_get(page, "next"));
    json_object_set(result, "message", json_object_get(page, "message"));
    return 0;
}

int snapshot_list(struct call *call, json_t *result, struct error *err)
{
    if (json_get_flag(call->arguments, "history"))
        return list_history(call, result, err);

    bool of_one = json_get_text(call->arguments, "sandbox") ||
                  (call->client->sandbox && !json_get_flag(call->arguments, "all"));
    json_auto_t *tenant = NULL;
    json_auto_t *reach = NULL;
    if (scope_tenant(call, &tenant, err) < 0 || pins_list_reach(call->caller, &reach, err) < 0 ||
        (of_one && target_find_record(call, err) < 0))
        return error_result(err);

    const char *tenant_id = call->sandbox.tenant_id ?: json_get_text(tenant, "id");
    size_t limit = (size_t)json_get_integer(call->arguments, "limit");
    const struct snapshot_filter filter = {
        .tenant_id = tenant_id,
        .viewer = caller_oversees(call->caller, tenant_id) ? NULL : call->caller->user_id,
        .sandbox = call->sandbox.id,
        .reach = reach,
        .key_id = call->caller->key_id,
        .limit = (int64_t)limit + 1,
    };
    json_auto_t *rows = NULL;
    if (snapshots_select(&filter, &rows, err) < 0)
        return error_result(err);

    bool truncated = json_array_size(rows) > limit;
    json_t *snapshots = json_array();
    for (size_t i = truncated; i < json_array_size(rows); i++) {
        json_t *entry = json_object();
        snapshot_describe(json_array_get(rows, i), entry);
        json_array_append_new(snapshots, entry);
    }
    json_object_set_new(result, "snapshots", snapshots);
    json_set_flag(result, "truncated", truncated);
    return 0;
}

int snapshot_get(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *row = NULL;
    if (snapshot_find(call, "snapshot", SNAPSHOT_SEE, &row, err) < 0)
        return error_result(err);
    snapshot_describe(row, result);
    return 0;
}

int snapshot_update(struct call *call, json_t *result, struct error *err)
{
    const json_t *name = json_object_get(call->arguments, "name");
    const json_t *shared = json_object_get(call->arguments, "shared");
    bool by_agent = caller_is_agent(call->caller);
    json_auto_t *row = NULL;
    if (snapshot_find(call, "snapshot", SNAPSHOT_CHANGE, &row, err) < 0 ||
        snapshot_check_name(call, json_text(name), err) < 0)
        return error_result(err);
    if (shared && by_agent)
        return error_set(err, EACCES, "an agent's key may not share a snapshot; ask a person to");

    const char *id = json_get_text(row, "id");
    if (snapshots_update(id, name, shared, !by_agent, err) < 0)
        return error_result(err);
    return snapshot_describe_by_id(id, result, err);
}

int snapshot_delete(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *row = NULL;
    if (is_checkpoint_id(json_get_text(call->arguments, "snapshot")))
        return error_set(err, EINVAL,
                         "a checkpoint of the history cannot be deleted; old ones are merged, to "
                         "save space");
    if (snapshot_find(call, "snapshot", SNAPSHOT_DELETE, &row, err) < 0)
        return error_result(err);
    json_set_text(result, "id", json_get_text(row, "id"));
    return snapshot_remove(json_get_text(row, "id"), err);
}
