#include "handlers/sandbox/worker/lifecycle.h"
#include "handlers/sandbox/worker/target.h"
#include "lib/text.h"

worker_handler sandbox_create, sandbox_list, sandbox_get, sandbox_stop, sandbox_start,
    sandbox_delete;

static void describe(const struct sandbox *sandbox, json_t *into)
{
    json_set_text(into, "id", sandbox->id);
    json_set_text(into, "name", sandbox->name);
    json_set_text(into, "state", sandbox_state_names[sandbox->state]);
    if (sandbox->reason)
        json_set_text(into, "reason", sandbox->reason);
    json_object_update(into, sandbox->settings);
    json_object_del(into, "env"); /* it may hold secrets */
    json_set_text(into, "createdAt", sandbox->created_at);
}

static bool is_passing(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_CREATING || sandbox->state == SANDBOX_DELETING;
}

static int apply(struct call *call, enum sandbox_event event, json_t *result, struct error *err)
{
    /* Callers never see the passing states: a start waits them out, or completes them. */
    if (is_passing(&call->sandbox) && lifecycle_apply(&call->sandbox, SANDBOX_START, NULL, err) < 0)
        return error_result(err);
    if (lifecycle_apply(&call->sandbox, event, NULL, err) < 0)
        return error_result(err);
    describe(&call->sandbox, result);
    return 0;
}

int sandbox_create(struct call *call, json_t *result, struct error *err)
{
    const char *name = json_get_text(call->arguments, "name");
    if (text_after(name, SANDBOX_ID_PREFIX))
        return error_set(err, EINVAL,
                         "\"name\" must not start with " SANDBOX_ID_PREFIX ", as ids do");

    json_auto_t *settings = NULL;
    if (sandbox_settings(call->arguments, &settings, err) < 0 ||
        sandboxes_insert(call->caller->user_id, name, settings, &call->sandbox, err) < 0)
        return error_result(err);
    return apply(call, SANDBOX_INSPECT, result, err);
}

int sandbox_list(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *rows = NULL;
    if (sandboxes_select(call->caller->user_id, &rows, err) < 0)
        return error_result(err);

    json_t *sandboxes = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        owned_sandbox struct sandbox sandbox = { 0 };
        sandbox_from_row(json_array_get(rows, i), &sandbox);
        if (lifecycle_apply(&sandbox, SANDBOX_INSPECT, NULL, err) == -ENOENT ||
            is_passing(&sandbox))
            continue;

        json_t *entry = json_object();
        describe(&sandbox, entry);
        json_array_append_new(sandboxes, entry);
    }
    return json_object_set_new(result, "sandboxes", sandboxes);
}

int sandbox_get(struct call *call, json_t *result, struct error *err)
{
    return apply(call, SANDBOX_INSPECT, result, err);
}

int sandbox_stop(struct call *call, json_t *result, struct error *err)
{
    return apply(call, SANDBOX_STOP, result, err);
}

int sandbox_start(struct call *call, json_t *result, struct error *err)
{
    return apply(call, SANDBOX_START, result, err);
}

int sandbox_delete(struct call *call, json_t *result, struct error *err)
{
    json_set_text(result, "id", call->sandbox.id);
    return lifecycle_apply(&call->sandbox, SANDBOX_DELETE, NULL, err);
}
