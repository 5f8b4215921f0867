#include "core/dispatch.h"

#include "core/call/audit.h"
#include "core/cluster.h"
#include "core/history/save.h"
#include "core/sandbox/guest.h"
#include "core/sandbox/streams.h"
#include "core/sandbox/target.h"
#include "core/snapshot/checkpoints.h"
#include "core/tools.h"
#include "proto/errors.h"

/* A start may move a sandbox to a node with room, and that may have filled meanwhile. */
#define MOVES_FOLLOWED 3

static worker_handler *const forwarders[] = {
    [FLOW_JSON] = guest_forward,
    [FLOW_UPLOAD] = stream_upload,
    [FLOW_DOWNLOAD] = stream_download,
    [FLOW_SOCKET] = stream_socket,
};

static int refuse_role(const struct operation *operation, struct error *err)
{
    if (operation->access == ACCESS_MEMBER)
        return error_set(err, EACCES,
                         "an agent's key may not call %s; ask a person to do it with their own key",
                         operation->name);
    return error_set(err, EACCES, "%s needs the key of %s", operation->name,
                     operation->access == ACCESS_ADMIN ? "an admin" : "the operator");
}

static int run_handler(struct call *call, json_t *result, struct error *err)
{
    const struct operation *operation = call->operation;
    int status = (operation->in_worker ?: forwarders[operation->flow])(call, result, err);
    if (call->history.changes && operation->effect != EFFECT_NONE) {
        history_save_call(call, NULL);
        if (checkpoints_apply(call)) /* then `checkpoint` names a snapshot */
            json_object_del(call->notes, "checkpoint");
    }
    return status;
}

int call_dispatch(struct call *call, const json_t *given, json_t *result, struct error *err)
{
    const struct operation *operation = call->operation;

    /* First, so that the audit trail has what a refused call asked for. */
    int converted = arguments_convert(operation->arguments, given, &call->arguments, err);
    if (!caller_may(call->caller, operation->access))
        return refuse_role(operation, err);
    if (!tools_permitted(operation, call->caller->tools))
        return error_set(err, EACCES, "this key may not call %s; it is limited to %.300s",
                         operation->name, call->caller->tools);
    if (!tools_enabled(operation))
        return error_set(err, EACCES, "%s is turned off on this server; see `hutch up --tools`",
                         operation->name);
    if (call->caller->user_id && call->client->ops->admit(call->client, call->caller, err) < 0)
        return error_result(err);
    if (converted < 0 || target_find(call, err) < 0)
        return error_result(err);

    return checkpoints_apply(call) ? checkpoints_run(call, run_handler, result, err)
                                   : run_handler(call, result, err);
}

static int dispatch_anywhere(struct call *call, const json_t *given, json_t *result,
                             struct error *err)
{
    for (int moves = 0;; moves++) {
        int status = call_dispatch(call, given, result, err);
        if (status == -ERROR_OTHER_NODE)
            status = cluster->forward(call, given, result, err);
        if (status != -ERROR_OTHER_NODE)
            return status;
        if (moves == MOVES_FOLLOWED)
            return call_refuse_moving(err);
        call_reset(call);
    }
}

int call_run(const struct operation *operation, const struct caller *caller, struct client *client,
             const json_t *given, json_t **result, struct error *err)
{
    owned_call struct call call = call_begin(operation, caller, client);
    json_auto_t *outcome = json_object();

    frame_heed(client->hangup);
    int status = dispatch_anywhere(&call, given, outcome, err);
    frame_heed(-1);
    if (status < 0 || !client->quiet)
        audit_record_call(&call, given, outcome, status < 0 ? err : NULL);

    const char *checkpoint = json_get_text(call.notes, "checkpoint");
    if (status < 0 && checkpoint)
        json_add_message(call.notes, "What it changed is checkpoint %.64s.", checkpoint);

    const char *notes = json_get_text(call.notes, "message");
    if (status < 0)
        return notes ? error_set(err, err->code, "%.500s. %s", err->text, notes) : status;
    if (notes)
        json_add_message(outcome, "%s", notes);
    json_object_set(outcome, "checkpoint", json_object_get(call.notes, "checkpoint"));
    *result = json_incref(outcome);
    return 0;
}
