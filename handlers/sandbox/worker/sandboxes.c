#include "core/call/audit.h"
#include "core/call/scope.h"
#include "core/policy_files.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/pins.h"
#include "core/sandbox/project_setup.h"
#include "core/sandbox/remote.h"
#include "core/sandbox/settings.h"
#include "core/sandbox/supervisor.h"
#include "lib/text.h"
#include "proto/node.h"
#include "store/history/store.h"

worker_handler sandbox_list, sandbox_get, sandbox_update, sandbox_usage, sandbox_stop,
    sandbox_start, sandbox_pause, sandbox_resume, sandbox_delete;

static int apply(struct call *call, enum sandbox_event event, json_t *result, struct error *err)
{
    if (lifecycle_settle(&call->sandbox, err) < 0 ||
        lifecycle_advance(&call->sandbox, event, NULL, err) < 0)
        return error_result(err);
    sandbox_describe(&call->sandbox, result);
    return 0;
}

static int store_change(struct call *call, const struct sandbox_settings *changed,
                        struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    json_auto_t *old = json_object();
    json_auto_t *new = json_object();
    sandbox_describe(sandbox, old);
    if (lifecycle_reconfigure(sandbox, json_get_text(call->arguments, "name"), changed, err) < 0)
        return error_result(err);

    sandbox_describe(sandbox, new);
    audit_note_change(call, old, new);
    return policy_files_publish_sandbox(sandbox, err);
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
    if (sandbox_check_name(json_get_text(call->arguments, "name"), err) < 0 ||
        lifecycle_advance(&call->sandbox, SANDBOX_INSPECT, NULL, err) < 0)
        return error_result(err);

    owned_settings struct sandbox_settings changed = { 0 };
    owned_fd int lock = lifecycle_lock(&call->sandbox, err);
    if (lock < 0 || (protect && lifecycle_refuse_paused(&call->sandbox, err) < 0) ||
        sandbox_changed_settings(call, &changed, err) < 0 || store_change(call, &changed, err) < 0)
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
    json_set_integer(result, "history", (int64_t)history_total_size(call->sandbox.id));
    return 0;
}

static bool is_listed(const struct sandbox *sandbox, const struct caller *caller)
{
    return text_equal(sandbox->owner, caller->user_id) ||
           caller_oversees(caller, sandbox->tenant_id) ||
           sandbox_is_shared_with(sandbox, caller->user_id);
}

int sandbox_list(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *tenant = NULL;
    json_auto_t *rows = NULL;
    if (scope_tenant(call, &tenant, err) < 0 ||
        sandboxes_of_tenant(json_get_text(tenant, "id"), &rows, err) < 0)
        return error_result(err);

    json_t *sandboxes = json_array();
    each_sandbox (sandbox, rows) {
        if (!is_listed(&sandbox, call->caller) || !pins_reach(call->caller, &sandbox) ||
            lifecycle_advance(&sandbox, SANDBOX_INSPECT, NULL, err) == -ENOENT ||
            lifecycle_is_transient(&sandbox))
            continue;

        json_t *entry = json_object();
        sandbox_describe(&sandbox, entry);
        json_array_append_new(sandboxes, entry);
    }
    return json_object_set_new(result, "sandboxes", sandboxes);
}

int sandbox_get(struct call *call, json_t *result, struct error *err)
{
    if (!node_holds(call->sandbox.row) && remote_inspect(&call->sandbox, err) < 0)
        return error_result(err);
    return apply(call, SANDBOX_INSPECT, result, err);
}

/* A stop ends a pause too, since the next call starts the sandbox. */
static int check_end_of_pause(const struct call *call, struct error *err)
{
    return call->sandbox.state == SANDBOX_PAUSED ? agent_check_owner(call, "resume or stop", err)
                                                 : 0;
}

int sandbox_stop(struct call *call, json_t *result, struct error *err)
{
    return check_end_of_pause(call, err) ?: apply(call, SANDBOX_STOP, result, err);
}

int sandbox_start(struct call *call, json_t *result, struct error *err)
{
    if (apply(call, SANDBOX_START, result, err) < 0)
        return error_result(err);
    project_started(call, result);
    return 0;
}

/* So that no agent can end a person's pause. */
static int take_from_agents(struct call *call, struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    owned_fd int lock = lifecycle_lock(sandbox, err);
    if (lock < 0)
        return lock;

    if (!sandbox_has_processes(sandbox) || !sandbox->settings.bounds)
        return 0;
    owned_settings struct sandbox_settings settings = sandbox_settings_copy(&sandbox->settings);
    settings.bounds = NULL;
    return sandboxes_update(sandbox, sandbox->name, &settings, err);
}

int sandbox_pause(struct call *call, json_t *result, struct error *err)
{
    int status = caller_is_agent(call->caller) ? agent_check_owner(call, "pause", err)
                                               : take_from_agents(call, err);
    return status ?: apply(call, SANDBOX_PAUSE, result, err);
}

int sandbox_resume(struct call *call, json_t *result, struct error *err)
{
    /* Unlike a resume, a start is refused if a person has paused it meanwhile. */
    bool only_starts = caller_is_agent(call->caller) && call->sandbox.state != SANDBOX_PAUSED;
    return check_end_of_pause(call, err)
               ?: apply(call, only_starts ? SANDBOX_START : SANDBOX_RESUME, result, err);
}

int sandbox_delete(struct call *call, json_t *result, struct error *err)
{
    json_set_text(result, "id", call->sandbox.id);
    return agent_check_owner(call, "delete", err) ?: remote_delete(&call->sandbox, err);
}
