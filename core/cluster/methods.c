#include "core/cluster/methods.h"

#include "core/cluster/history.h"
#include "core/cluster/moving.h"
#include "core/policy_files.h"
#include "core/sandbox/create.h"
#include "core/sandbox/events.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/tenant_policy.h"
#include "core/snapshot/lifecycle.h"
#include "core/snapshot/transfer.h"
#include "lib/text.h"

static const char *argument(const struct call *call, const char *name)
{
    return json_get_text(call->arguments, name) ?: "";
}

static int find_sandbox(struct call *call, struct error *err)
{
    return sandboxes_find_by_id(argument(call, "sandbox"), &call->sandbox, err);
}

static int ping(struct call *call, json_t *result, struct error *err)
{
    (void)call, (void)result, (void)err;
    return 0;
}

static int publish_tenant(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    if (!tenant_id_valid(argument(call, "tenant")))
        return error_set(err, EINVAL, "that is no tenant's id");
    return policy_files_write_tenant(argument(call, "tenant"), err);
}

static int apply_tenant(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    return tenant_apply_here(argument(call, "tenant"), err);
}

static int finish_creating(struct call *call, json_t *result, struct error *err)
{
    if (!call->caller)
        return error_set(err, EINVAL, "a sandbox is made for a caller");
    return find_sandbox(call, err) ?: sandbox_finish_creating(call, result, err);
}

static int inspect(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    return find_sandbox(call, err) ?: lifecycle_settle(&call->sandbox, err);
}

static int delete_sandbox(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    return find_sandbox(call, err) ?: lifecycle_advance(&call->sandbox, SANDBOX_DELETE, NULL, err);
}

/* After a move. Its next caller learns of that, as it would by starting the sandbox itself. */
static int restart(struct call *call, json_t *result, struct error *err)
{
    if (find_sandbox(call, err) < 0 ||
        lifecycle_advance(&call->sandbox, SANDBOX_START, result, err) < 0)
        return error_result(err);
    const char *notice = json_get_text(result, "message");
    return notice && sandboxes_leave_notice(&call->sandbox, notice, err) < 0 ? error_result(err)
                                                                             : 0;
}

static int watch(struct call *call, json_t *result, struct error *err)
{
    if (find_sandbox(call, err) < 0)
        return error_result(err);
    json_object_set_new(result, "warning", event_watch_files(&call->sandbox));
    return 0;
}

static int export_snapshot(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    return snapshot_send_export(call, argument(call, "snapshot"), err);
}

static int export_history(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    return find_sandbox(call, err) ?: history_send(call, err);
}

static int release(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    return snapshot_remove(argument(call, "snapshot"), err);
}

static const struct {
    const char *name;
    worker_handler *run;
} methods[] = {
    { "ping", ping },
    { "publish_tenant", publish_tenant },
    { "apply_tenant", apply_tenant },
    { "finish_creating", finish_creating },
    { "inspect", inspect },
    { "delete", delete_sandbox },
    { "restart", restart },
    { "watch", watch },
    { "export", export_snapshot },
    { "history", export_history },
    { "release", release },
    { "take_sandbox", moving_take_sandbox },
    { "take_snapshot", moving_take_snapshot },
};

worker_handler *rpc_find_method(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (text_equal(methods[i].name, name))
            return methods[i].run;
    }
    return NULL;
}
