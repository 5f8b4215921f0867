#include "fcgi/briefs.h"
#include "handlers/project/worker/project.h"
#include "handlers/sandbox/worker/lifecycle.h"
#include "handlers/sandbox/worker/quota.h"
#include "handlers/sandbox/worker/settings.h"
#include "handlers/sandbox/worker/supervisor.h"
#include "handlers/sandbox/worker/target.h"
#include "handlers/tenant/worker/scope.h"
#include "lib/clock.h"
#include "lib/text.h"

worker_handler sandbox_create, sandbox_list, sandbox_get, sandbox_update, sandbox_usage,
    sandbox_stop, sandbox_start, sandbox_delete;

static void describe(const struct sandbox *sandbox, json_t *into)
{
    json_set_text(into, "id", sandbox->id);
    json_set_text(into, "name", sandbox->name);
    json_set_text(into, "user", sandbox->user);
    json_set_text(into, "state", sandbox_state_names[sandbox->state]);
    if (sandbox->reason)
        json_set_text(into, "reason", sandbox->reason);
    sandbox_describe_settings(sandbox, into);
    json_set_text(into, "createdAt", sandbox->created_at);

    const struct timespec expiry = { json_get_integer(sandbox->row, "expires") };
    if (expiry.tv_sec)
        json_set_text(into, "expiresAt", timestamp_of(expiry).text);
}

static int apply(struct call *call, enum sandbox_event event, json_t *result, struct error *err)
{
    /* A start waits the passing states out, or completes them. */
    if (lifecycle_is_passing(&call->sandbox) &&
        lifecycle_advance(&call->sandbox, SANDBOX_START, NULL, err) < 0)
        return error_result(err);
    if (lifecycle_advance(&call->sandbox, event, NULL, err) < 0)
        return error_result(err);
    describe(&call->sandbox, result);
    return 0;
}

static int check_name(const char *name, struct error *err)
{
    if (text_after(name, SANDBOX_ID_PREFIX))
        return error_set(err, EINVAL,
                         "\"name\" must not start with " SANDBOX_ID_PREFIX ", as ids do");
    return 0;
}

static void explain_protection(const struct sandbox *sandbox, json_t *result)
{
    if (json_array_size(json_object_get(sandbox->settings, "protect")) > 0)
        json_add_message(result, "A path is protected if it is there when the sandbox starts. "
                                 "After making one, stop and start the sandbox.");
}

int sandbox_create(struct call *call, json_t *result, struct error *err)
{
    const char *name = json_get_text(call->arguments, "name");
    if (check_name(name, err) < 0 || target_insert(call, name, call->arguments, err) < 0 ||
        apply(call, SANDBOX_INSPECT, result, err) < 0)
        return error_result(err);
    explain_protection(&call->sandbox, result);
    project_started(call, result);
    return 0;
}

/* The supervisor goes first, because it may refuse. */
static int store_change(struct call *call, json_t *changed, struct error *err)
{
    struct sandbox *sandbox = &call->sandbox, wanted = *sandbox;
    wanted.settings = changed;

    owned_fd int admission = -1;
    bool running = sandbox->state == SANDBOX_RUNNING;
    if (quota_admit_change(sandbox, changed, &admission, err) < 0)
        return error_result(err);
    if ((running && supervisor_ask(SUPERVISOR_ADJUST, &wanted, err) < 0) ||
        sandboxes_update(sandbox, json_get_text(call->arguments, "name") ?: sandbox->name, changed,
                         err) < 0) {
        if (running)
            supervisor_ask(SUPERVISOR_ADJUST, sandbox, &(struct error){ 0 });
        return error_result(err);
    }
    return briefs_publish_sandbox(sandbox, err);
}

static int restart_protected(struct call *call, json_t *result, struct error *err)
{
    if (lifecycle_advance(&call->sandbox, SANDBOX_STOP, NULL, err) < 0 ||
        apply(call, SANDBOX_START, result, err) < 0)
        return error_prefix(err, "the change is stored, but the sandbox did not start again");
    json_add_message(result,
                     "The sandbox was restarted, to protect those of the paths that are there.");
    return 0;
}

int sandbox_update(struct call *call, json_t *result, struct error *err)
{
    const json_t *protect = json_object_get(call->arguments, "protect");
    if (protect && json_array_size(protect) == 0)
        return error_set(err, EINVAL, "\"protect\" only adds paths; name one, or leave it out");
    if (check_name(json_get_text(call->arguments, "name"), err) < 0 ||
        lifecycle_advance(&call->sandbox, SANDBOX_INSPECT, NULL, err) < 0)
        return error_result(err);

    json_auto_t *changed = NULL;
    owned_fd int lock = lifecycle_lock(&call->sandbox, err);
    if (lock < 0 || sandbox_changed_settings(call, &changed, err) < 0 ||
        store_change(call, changed, err) < 0)
        return error_result(err);
    drop_fd(&lock);

    if (protect && call->sandbox.state == SANDBOX_RUNNING)
        return restart_protected(call, result, err);
    return apply(call, SANDBOX_INSPECT, result, err);
}

int sandbox_usage(struct call *call, json_t *result, struct error *err)
{
    /* So that many calls cannot set the supervisor walking one tree many times at once. */
    owned_fd int lock = lifecycle_lock(&call->sandbox, err);
    int64_t disk = lock < 0 ? lock : supervisor_measure(&call->sandbox, err);
    if (disk < 0)
        return error_result(err);

    struct cgroup_usage usage = supervisor_usage(&call->sandbox);
    json_object_set_new(result, "cpuSeconds", json_real((double)usage.cpu_microseconds / 1e6));
    json_set_integer(result, "memory", (int64_t)usage.memory);
    json_set_integer(result, "pids", (int64_t)usage.pids);
    json_set_integer(result, "disk", disk);
    return 0;
}

static bool is_listed(const struct sandbox *sandbox, const struct caller *caller)
{
    return text_equal(sandbox->owner, caller->user_id) ||
           caller_oversees(caller, sandbox->tenant_id) || sandbox_is_shared_with(sandbox, caller);
}

int sandbox_list(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *tenant = NULL;
    json_auto_t *rows = NULL;
    if (scope_tenant(call, &tenant, err) < 0 ||
        sandboxes_of_tenant(json_get_text(tenant, "id"), &rows, err) < 0)
        return error_result(err);

    json_t *sandboxes = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        owned_sandbox struct sandbox sandbox = { 0 };
        sandbox_from_row(json_array_get(rows, i), &sandbox);
        if (!is_listed(&sandbox, call->caller) ||
            lifecycle_advance(&sandbox, SANDBOX_INSPECT, NULL, err) == -ENOENT ||
            lifecycle_is_passing(&sandbox))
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
    if (apply(call, SANDBOX_START, result, err) < 0)
        return error_result(err);
    project_started(call, result);
    return 0;
}

int sandbox_delete(struct call *call, json_t *result, struct error *err)
{
    json_set_text(result, "id", call->sandbox.id);
    return lifecycle_advance(&call->sandbox, SANDBOX_DELETE, NULL, err);
}
