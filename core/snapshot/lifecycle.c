#include "core/snapshot/lifecycle.h"

#include "core/attachments.h"
#include "core/cluster.h"
#include "core/history/save.h"
#include "core/history/stores.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/quota.h"
#include "core/sandbox/supervisor.h"
#include "core/snapshot/access.h"
#include "core/snapshot/budget.h"
#include "core/snapshot/restrictions.h"
#include "lib/io.h"
#include "lib/log.h"
#include "lib/random.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/node.h"
#include "store/history/retention.h"
#include "store/sql/sql.h"

#define SNAPSHOTS_PER_USER 10000

static int ask_about(enum supervisor_op op, const char *id, const char *previous,
                     struct supervisor_reply *reply, struct error *err)
{
    struct supervisor_request request = { .op = op };
    SET_NAME(request.snapshot.id, id);
    SET_NAME(request.snapshot.previous, previous);
    return supervisor_run(NULL, &request, reply, err);
}

int snapshot_ask_about(enum supervisor_op op, const char *id, struct error *err)
{
    return ask_about(op, id, NULL, &(struct supervisor_reply){ 0 }, err);
}

int snapshot_weigh_layer(const char *id, struct supervisor_reply *layer, struct error *err)
{
    return ask_about(SUPERVISOR_WEIGH, id, NULL, layer, err);
}

/* A pin that stays only keeps some old versions for longer. */
static void unpin(const char *id)
{
    struct error err;
    json_auto_t *row = NULL;
    if (snapshots_find_origin(id, &row, &err) == 0 && json_get_text(row, "sandbox_id") &&
        history_unpin(json_get_text(row, "sandbox_id"), id, &err) < 0)
        log_warn("cannot take %s out of its sandbox's history: %s", id, err.text);
}

/*
 * A call and the background worker may both come here. A second release would mark a layer that has
 * gone, and the first would then take it for one that is still in use.
 */
int snapshot_release(const char *id, struct error *err)
{
    owned_fd int lock = lock_key(SNAPSHOT_LOCK_FILE, id, err);
    int pending = lock < 0 ? lock : snapshots_is_in_state(id, "deleting", err);
    if (pending <= 0)
        return pending;

    unpin(id);
    if (snapshot_ask_about(SUPERVISOR_RELEASE, id, err) < 0 ||
        snapshots_set_state(id, "deleting", "released", err) < 0)
        return error_result(err);
    return snapshots_forget_if_collected(id, err);
}

static int finish_creating(const char *id, const char *previous, struct error *err)
{
    struct supervisor_reply layer;
    int status = ask_about(SUPERVISOR_WEIGH, id, previous, &layer, err);
    if (status == -ERROR_LAYER_MISSING)
        return snapshots_forget(id, err);
    return status ?: snapshots_mark_ready(id, &layer, err);
}

int snapshot_remove(const char *id, struct error *err)
{
    /* On a full disk the files must go first, to make room for the record of that. */
    int status = snapshots_set_state(id, "ready", "deleting", err);
    if (status == -ENOSPC && sql_file() && snapshot_ask_about(SUPERVISOR_RELEASE, id, err) == 0) {
        for (int64_t deadline = deadline_in(TRASH_SECONDS);
             status == -ENOSPC && clock_ms() < deadline; sleep_ms(100))
            status = snapshots_set_state(id, "ready", "deleting", err);
    }
    return status < 0 ? error_result(err) : cluster->release_snapshot(id, err);
}

/* Others may have taken the room meanwhile. A restore or a move is made whatever the quota. */
static int admit(const struct call *call, const struct new_snapshot *snapshot,
                 const struct supervisor_reply *layer, struct error *err)
{
    owned_named_lock struct named_lock admission = NO_NAMED_LOCK;
    const char *tenant = call->sandbox.tenant ?: call->caller->tenant;
    if (text_in(snapshot->kind, CHOICES("restore", "move")) ||
        (budget_admit(snapshot, layer->disk, err) == 0 &&
         quota_admit_snapshot(tenant, layer->disk, &admission, err) == 0))
        return snapshots_mark_ready(snapshot->id, layer, err) < 0
                   ? error_result(err)
                   : named_lock_commit(&admission, err);

    named_lock_drop(&admission);
    snapshots_set_state(snapshot->id, "creating", "deleting", &(struct error){ 0 });
    return error_result(err);
}

static int check_count(const struct new_snapshot *snapshot, struct error *err)
{
    int64_t count = snapshot->tied_to ? 0 : snapshots_count_kept(snapshot->owner, NULL, err);
    if (count >= SNAPSHOTS_PER_USER)
        return error_set(err, ERROR_LIMIT_REACHED,
                         "a user may keep %d snapshots; delete some with DELETE /v1/snapshots/{id}",
                         SNAPSHOTS_PER_USER);
    return count < 0 ? error_result(err) : 0;
}

static int find_room(const struct call *call, const struct new_snapshot *snapshot,
                     struct snapshot_request *request, struct error *err)
{
    request->room = UINT64_MAX;
    if (text_equal(snapshot->kind, "move"))
        return 0;
    const char *tenant = call->sandbox.tenant ?: call->caller->tenant;
    if (snapshots_forget_collected(snapshot->tenant_id, err) < 0 ||
        quota_room(tenant, &request->room, err) < 0)
        return error_result(err);
    return budget_plan(snapshot, request, err);
}

/* A layer is held while the next one is made, so one that was deleted meanwhile is still there. */
static void collect_if_released(const char *id)
{
    if (id && !snapshot_layer_is_collected(id))
        snapshot_ask_about(SUPERVISOR_TIDY, NULL, &(struct error){ 0 });
}

int snapshot_make(struct call *call, struct new_snapshot *snapshot,
                  struct supervisor_request *request, layer_maker *make, struct error *err)
{
    random_name(snapshot->id, sizeof(snapshot->id), SNAPSHOT_ID_PREFIX);
    snapshot->agent_key = snapshot_agent_key(call, snapshot->kind);
    SET_NAME(request->snapshot.id, snapshot->id);
    SET_NAME(request->snapshot.previous, snapshot->previous);

    owned_fd int lock = lock_key(SNAPSHOT_LOCK_FILE, snapshot->id, err);
    if (lock < 0 || snapshot_check_name(call, snapshot->name, err) < 0 ||
        check_count(snapshot, err) < 0 || find_room(call, snapshot, &request->snapshot, err) < 0 ||
        snapshots_insert(snapshot, err) < 0)
        return error_result(err);

    struct supervisor_reply layer;
    int status = make(call, request, &layer, err);
    collect_if_released(snapshot->previous);
    if (status == 0)
        return admit(call, snapshot, &layer, err);

    finish_creating(snapshot->id, snapshot->previous, &(struct error){ 0 });
    if (status == -ENOSPC && request->snapshot.headroom > 0)
        budget_explain(snapshot, err);
    return error_result(err);
}

static json_t *describe_mounts(const struct sandbox *sandbox, bool copied)
{
    return json_pack("{so so*}", "excludedMounts",
                     attachments_mount_points(sandbox, copied ? MOUNTS_NOT_COPIED : MOUNTS_ALL),
                     "copiedMounts",
                     copied ? attachments_mount_points(sandbox, MOUNTS_COPIED) : NULL);
}

/* A diff and a restore reach a mount through the checkpoint that the snapshot pins. */
static int pin_and_make(struct call *call, const struct supervisor_request *request,
                        struct supervisor_reply *reply, struct error *err)
{
    const struct sandbox *sandbox = &call->sandbox;
    json_auto_t *mounts = attachments_mount_points(sandbox, MOUNTS_IN_HISTORY);
    if (!sandbox->settings.history || json_array_size(mounts) == 0)
        return supervisor_run(call, request, reply, err);

    if (history_save(sandbox, err) < 0 ||
        history_pin(history_store_of(sandbox).text, request->snapshot.id, err) < 0)
        json_add_message(call->notes, "A restore of %s will not undo changes in %s: %.400s.",
                         request->snapshot.id, json_text(json_array_get(mounts, 0)), err->text);
    int status = supervisor_run(call, request, reply, err);
    if (status < 0)
        history_unpin(sandbox->id, request->snapshot.id, &(struct error){ 0 });
    return status;
}

static int take(struct call *call, struct new_snapshot *snapshot, const char *base,
                struct error *err)
{
    const struct sandbox *sandbox = &call->sandbox;
    json_auto_t *latest = NULL;
    if (snapshots_find_latest(sandbox->id, &latest, err) < 0)
        return error_result(err);

    json_auto_t *details = describe_mounts(sandbox, snapshot->copies_mounts);
    json_object_update(details, (json_t *)snapshot->details);

    json_auto_t *restrictions = restrictions_to_remember(sandbox);

    struct new_snapshot whole = *snapshot;
    whole.restrictions = restrictions;
    whole.tenant_id = sandbox->tenant_id;
    whole.owner = sandbox->owner;
    whole.sandbox = sandbox->id;
    whole.previous = node_holds(latest) ? json_get_text(latest, "id") : NULL;
    whole.details = details;

    struct supervisor_request request =
        supervisor_request(base ? SUPERVISOR_RESTORE : SUPERVISOR_SNAPSHOT, sandbox);
    SET_NAME(request.snapshot.base, base);
    request.snapshot.keep_protected = caller_is_agent(call->caller);
    request.snapshot.with_mounts = snapshot->copies_mounts;
    request.attachments = attachments_for_copying(sandbox);
    int status = snapshot_make(call, &whole, &request, pin_and_make, err);
    memcpy(snapshot->id, whole.id, sizeof(whole.id));
    return status;
}

int snapshot_take(struct call *call, struct new_snapshot *snapshot, const char *base,
                  struct error *err)
{
    json_auto_t *mounts = attachments_mount_points(&call->sandbox, MOUNTS_COPIED);
    snapshot->copies_mounts &= json_array_size(mounts) > 0;
    int status = take(call, snapshot, base, err);
    if (status == 0 || !snapshot->copies_mounts)
        return status;

    /* A mount may be of any size, and must not keep the sandbox's own files from being saved. */
    const struct error cause = *err;
    snapshot->copies_mounts = false;
    if (take(call, snapshot, base, err) < 0)
        return error_result(err);
    json_add_message(call->notes, "%s could not be copied: %s.",
                     json_text(json_array_get(mounts, 0)), cause.text);
    return 0;
}

/* Its maker may have finished since the row was read, and then this changes nothing. */
static int finish_abandoned(const json_t *row, struct error *err)
{
    owned_fd int lock = lock_key_at_once(SNAPSHOT_LOCK_FILE, json_get_text(row, "id"), err);
    if (lock < 0)
        return lock == -EAGAIN ? 0 : lock;
    return finish_creating(json_get_text(row, "id"), json_get_text(row, "previous"), err);
}

int snapshots_finish_pending(struct error *err)
{
    json_auto_t *creating = NULL;
    json_auto_t *deleting = NULL;
    if (snapshots_in_state("creating", NULL, &creating, err) < 0 ||
        snapshots_in_state("deleting", NULL, &deleting, err) < 0)
        return error_result(err);

    for (size_t i = 0; i < json_array_size(creating); i++) {
        if (finish_abandoned(json_array_get(creating, i), err) < 0)
            log_warn("cannot finish making a snapshot: %s", err->text);
    }
    for (size_t i = 0; i < json_array_size(deleting); i++) {
        if (snapshot_release(json_get_text(json_array_get(deleting, i), "id"), err) < 0)
            log_warn("cannot finish deleting a snapshot: %s", err->text);
    }
    return 0;
}
