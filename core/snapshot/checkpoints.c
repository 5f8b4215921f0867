#include "core/snapshot/checkpoints.h"

#include "core/call/audit.h"
#include "core/sandbox/guest.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/supervisor.h"
#include "core/sandbox/target.h"
#include "core/snapshot/lifecycle.h"
#include "core/snapshot/reclaim.h"
#include "proto/errors.h"
#include "proto/sandbox_fields.h"

bool checkpoints_apply(const struct call *call)
{
    const struct operation *operation = call->operation;
    bool only_connects = operation->flow == FLOW_TUNNEL || operation->flow == FLOW_SOCKET;
    return operation->target == TARGET_GUEST && operation->effect != EFFECT_NONE &&
           !only_connects && call->sandbox.settings.checkpoints;
}

/*
 * Without a mark, the guest answers `unchanged` if it knows that the files still match the
 * snapshot. Otherwise it watches them from now on, and gives a `mark`. With that mark, it is told
 * that they have matched the snapshot since. A guest that cannot help gives nothing.
 */
static json_t *ask_guest(struct call *call, const char *snapshot, int64_t mark)
{
    json_auto_t *arguments = json_pack("{ss* sI}", "snapshot", snapshot, "mark", (json_int_t)mark);
    json_t *answer = json_object();
    if (call->sandbox.state == SANDBOX_RUNNING)
        guest_ask(call, "guest_unchanged", arguments, answer, &(struct error){ 0 });
    return answer;
}

/* Returns 1 if the files differ from the snapshot, or that is NULL. It freezes the sandbox. */
static int differs_from(struct call *call, const char *snapshot, struct error *err)
{
    if (!snapshot)
        return 1;

    /* A diff that has no room is cut short at the first change. */
    json_auto_t *diff = json_object();
    struct supervisor_request request = supervisor_request(SUPERVISOR_DIFF, &call->sandbox);
    SET_NAME(request.snapshot.base, snapshot);
    int status = supervisor_fetch(call, &request, diff, err);
    return status == -ERROR_LAYER_MISSING ? 1 : status ?: json_get_flag(diff, "truncated");
}

/* A checkpoint of no call continues the run before it, because uploads may overlap. */
static bool is_of_uploads(const json_t *row, bool follows_one)
{
    json_auto_t *details = json_loads(json_get_text(row, "details"), 0, NULL);
    const struct operation *operation = operation_find(json_get_text(details, "operation"));
    return operation ? operation->flow == FLOW_UPLOAD : follows_one;
}

/* Those in the middle of a run of uploads go first, so that a folder's files push nothing out. */
static int prune(const struct sandbox *sandbox, struct error *err)
{
    int64_t kept = sandbox->settings.max_checkpoints ?: CHECKPOINTS_KEPT;
    json_auto_t *rows = NULL;
    if (snapshots_select_checkpoints(sandbox->id, &rows, err) < 0)
        return error_result(err);

    int64_t excess = (int64_t)json_array_size(rows) - kept;
    for (size_t i = 0, run = 0; i < json_array_size(rows) && excess > 0; i++) {
        run = is_of_uploads(json_array_get(rows, i), run > 0) ? run + 1 : 0;
        if (run < 3)
            continue;
        if (snapshots_drop_checkpoint(json_get_text(json_array_get(rows, i - 1), "id"), err) < 0)
            return error_result(err);
        excess--;
    }
    return excess > 0 ? snapshots_drop_old_checkpoints(sandbox->id, kept, err) : 0;
}

/* Returns 1 if it took one. `details` gets the id of the snapshot before. */
static int take_checkpoint(struct call *call, json_t *details, struct new_snapshot *checkpoint,
                           struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    json_auto_t *latest = NULL;
    owned_fd int lock = lifecycle_lock_files(sandbox, err);
    if (lock < 0 || snapshots_find_latest(sandbox->id, &latest, err) < 0)
        return error_result(err);

    const char *previous = json_get_text(latest, "id");
    json_auto_t *answer = ask_guest(call, previous, 0);
    if (json_get_flag(answer, "unchanged"))
        return 0;

    if (previous)
        json_set_text(details, "previous", previous);
    *checkpoint =
        (struct new_snapshot){ .kind = "checkpoint", .tied_to = sandbox->id, .details = details };
    int changed = differs_from(call, previous, err);
    if (changed < 0 || (changed && (snapshot_take(call, checkpoint, NULL, err) < 0 ||
                                    prune(sandbox, err) < 0 || reclaim_update_mark(err) < 0)))
        return error_result(err);

    int64_t mark = json_get_integer(answer, "mark");
    if (mark)
        json_decref(ask_guest(call, changed ? checkpoint->id : previous, mark));
    return changed;
}

static void checkpoint_before_call(struct call *call)
{
    json_auto_t *details = json_object();
    take_checkpoint(call, details, &(struct new_snapshot){ 0 }, &(struct error){ 0 });
}

static void checkpoint_after_call(struct call *call)
{
    json_auto_t *details = json_pack("{ss* ss}", "requestId", call->client->request_id, "operation",
                                     call->operation->name);
    audit_add_detail(call, details);

    struct new_snapshot checkpoint = { 0 };
    struct error err;
    int status = take_checkpoint(call, details, &checkpoint, &err);
    if (status > 0)
        json_set_text(call->notes, "checkpoint", checkpoint.id);
    else if (status < 0)
        json_add_message(call->notes, "No checkpoint was taken: %.400s.", err.text);
}

int checkpoints_run(struct call *call, worker_handler *handler, json_t *result, struct error *err)
{
    /* A guest does not wait long for its request. */
    drop_fd(&call->guest);
    checkpoint_before_call(call);
    if (target_reconnect(call, err) < 0)
        return error_result(err);

    int status = handler(call, result, err);
    drop_fd(&call->guest); /* which ends a command whose caller has gone */
    checkpoint_after_call(call);
    return status;
}
