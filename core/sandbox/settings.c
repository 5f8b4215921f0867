#include "core/sandbox/settings.h"

#include <sys/param.h>

#include "core/attachments.h"
#include "core/policy_files.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/bounds.h"
#include "core/sandbox/capacity.h"
#include "core/sandbox/pins.h"
#include "core/sandbox/project.h"
#include "core/sandbox/runtime.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "proto/network.h"
#include "proto/sandbox_fields.h"

#define WORKSPACE "/workspace"
#define PROTECT_LIMIT (sizeof(((struct hardening *)NULL)->protect) - 1)

/* Within the quota, so that a small tenant's first call works. */
static struct sandbox_settings server_defaults(struct amounts quota)
{
    return (struct sandbox_settings){
        .image = "default",
        .cpus = MIN(2, quota.cpus),
        .memory = (int64_t)MIN(2.0 * GIB, quota.memory),
        .pids = 1024,
        .disk = (int64_t)MIN(10.0 * GIB, quota.disk),
        .idle_timeout = 3600,
        .history = true,
    };
}

static json_t *protected_path(const char *given)
{
    const char *relative = text_equal(given, WORKSPACE) ? "" : text_after(given, WORKSPACE "/") ?: given;
    owned_mem char *parts = xstrdup(relative);
    owned_buffer struct buffer path = { 0 };
    buffer_add_text(&path, WORKSPACE);

    for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
        if (relative[0] == '/' || text_equal(part, "..") || strchr(part, '\n'))
            return NULL;
        if (*part && !text_equal(part, "."))
            buffer_printf(&path, "/%s", part);
    }
    return json_string(path.data);
}

static int normalize_protect(struct sandbox_settings *settings, struct error *err)
{
    json_auto_t *seen = json_object();
    json_auto_t *paths = json_array();
    size_t index, size = 0;
    json_t *given;
    json_array_foreach (settings->protect, index, given) {
        json_auto_t *path = protected_path(json_text(given));
        if (!path)
            return error_set(err, EINVAL,
                             "\"protect\" takes paths inside the workspace, unlike \"%.100s\"",
                             json_text(given));
        if (json_object_get(seen, json_text(path)))
            continue;
        json_object_set(seen, json_text(path), path);
        json_array_append(paths, path);
        size += json_string_length(path) + 1;
    }

    if (size > PROTECT_LIMIT)
        return error_set(err, EINVAL,
                         "the paths in \"protect\" may have %zu bytes in all; name their folders",
                         PROTECT_LIMIT);
    if (size > 0)
        sandbox_settings_put(settings, SETTING(protect), json_incref(paths));
    return 0;
}

static int normalize(struct sandbox_settings *settings, struct error *err)
{
    /* Files in /dev/shm count as memory and no kill frees them, so room must stay for commands. */
    settings->shm_size = settings->shm_size ?: settings->memory / 2;
    if (settings->shm_size > settings->memory / 4 * 3)
        return error_set(
            err, EINVAL,
            "\"shmSize\" counts as memory, and may be at most three quarters of \"memory\"");
    return runtime_check_settings(settings, err) ?: normalize_protect(settings, err);
}

static int take_network(const struct call *call, const char *tenant, const json_t *ceiling,
                        struct sandbox_settings *settings, struct error *err)
{
    json_t *policy;
    if (policy_normalize(settings->network, &policy, err) < 0)
        return error_result(err);

    sandbox_settings_put(settings, SETTING(network), policy);
    settings->network_by_operator = caller_may_exceed_tenant(call->caller);

    /* It may name one of the tenant's registries, which the proxy still holds to downloads. */
    json_auto_t *wanted = policy_expanded(policy);
    json_auto_t *allowed = policy_of_hosts(ceiling);
    const char *excess = settings->network_by_operator ? NULL : policy_excess(wanted, allowed);
    if (excess)
        return error_set(err, EACCES,
                         "the tenant's network policy does not allow %s; the operator can, with "
                         "`hutch tenant allow %s %s`",
                         excess, tenant, excess);
    return 0;
}

/* An object among the arguments is merged with the tenant's default, but replaces a bound. */
static json_t *merge_layers(const struct tenant_settings *tenant,
                            const struct sandbox_settings *bounds, const json_t *arguments)
{
    json_t *merged = json_deep_copy(tenant->sandbox_defaults);
    json_auto_t *inherited = sandbox_settings_json(bounds);
    const char *name;
    json_t *bound;
    json_object_foreach (inherited, name, bound) {
        if (!json_object_get(arguments, name))
            json_object_set(merged, name, bound);
    }
    json_object_update_recursive(merged, (json_t *)arguments);
    return merged;
}

/* Lays `arguments` over `bounds`, over the tenant's defaults, over the server's. */
static int choose(const struct call *call, const struct tenant_settings *tenant,
                  const struct sandbox_settings *bounds, const json_t *arguments,
                  struct sandbox_settings *settings, struct error *err)
{
    owned_settings struct sandbox_settings defaults = sandbox_settings_of(tenant->sandbox_defaults);
    json_auto_t *merged = merge_layers(tenant, bounds, arguments);
    *settings = server_defaults(amounts_of(tenant->quota));
    if (!defaults.shm_size) /* which was checked against the usual memory */
        capacity_fit_defaults(settings);
    sandbox_settings_update(settings, merged);

    if (capacity_check(arguments, NO_SETTINGS, err) < 0 ||
        runtime_apply_policy(tenant, arguments, settings, err) < 0 ||
        attachments_check_new(call, settings, err) < 0 || normalize(settings, err) < 0)
        return error_result(err);
    if (!json_object_get(arguments, "network"))
        return 0;
    return take_network(call, call->caller->tenant, tenant->network, settings, err);
}

int sandbox_default_settings(const struct call *call, struct sandbox_settings *settings,
                             struct error *err)
{
    owned_tenant_settings struct tenant_settings tenant = { 0 };
    if (tenants_find_settings(call->caller->tenant, &tenant, err) < 0)
        return error_result(err);
    return choose(call, &tenant, NO_SETTINGS, NULL, settings, err);
}

/* A person chose the tenant's defaults too, so they bound an agent where nothing else does. */
static int add_agents_bounds(const struct call *call, const struct tenant_settings *tenant,
                             struct sandbox_settings *bounds, struct error *err)
{
    if (!caller_is_agent(call->caller))
        return 0;
    if (pins_tighten(call->caller, bounds, err) < 0)
        return error_result(err);

    owned_settings struct sandbox_settings defaults = sandbox_settings_of(tenant->sandbox_defaults);
    bounds_override(&defaults, bounds); /* so that those it has stay as they are */
    bounds_override(bounds, &defaults);
    return normalize_protect(bounds, err);
}

int sandbox_new_settings(const struct call *call, const json_t *arguments,
                         const struct sandbox_settings *inherited,
                         struct sandbox_settings *settings, struct error *err)
{
    owned_tenant_settings struct tenant_settings tenant = { 0 };
    owned_settings struct sandbox_settings bounds = bounds_pick(inherited);
    if (tenants_find_settings(call->caller->tenant, &tenant, err) < 0 ||
        add_agents_bounds(call, &tenant, &bounds, err) < 0 ||
        choose(call, &tenant, &bounds, arguments, settings, err) < 0)
        return error_result(err);
    return agent_mark_new(call, &bounds, settings, err);
}

int sandbox_check_defaults(const struct tenant_settings *tenant, struct error *err)
{
    owned_settings struct sandbox_settings settings = server_defaults(amounts_of(NULL));
    sandbox_settings_update(&settings, tenant->sandbox_defaults);
    if (runtime_apply_policy(tenant, NULL, &settings, err) < 0 || normalize(&settings, err) < 0)
        return error_prefix(err, "\"sandboxDefaults\" would make no sandbox");
    return 0;
}

/* By id, so that a later user of the same name gets nothing. */
static int take_sharing(const struct sandbox *sandbox, const json_t *names,
                        struct sandbox_settings *settings, struct error *err)
{
    json_auto_t *users = json_object();
    size_t index;
    json_t *name;
    json_array_foreach (names, index, name) {
        json_auto_t *user = NULL;
        if (users_find(sandbox->tenant_id, json_text(name), &user, err) < 0)
            return error_result(err);
        json_object_set(users, json_get_text(user, "id"), name);
    }
    sandbox_settings_put(settings, SETTING(shared_with), json_incref(users));
    return 0;
}

/* A caller who thinks that it counts from now would lose the sandbox at once. */
static int check_ttl(const struct call *call, struct error *err)
{
    struct timespec created = { 0 };
    timestamp_parse(call->sandbox.created_at, &created);
    int64_t ttl = json_get_integer(call->arguments, "ttl"), age = time(NULL) - created.tv_sec;
    if (ttl == 0 || ttl >= age)
        return 0;
    return error_set(err, EINVAL,
                     "\"ttl\" counts from the sandbox's creation, %jd seconds ago, so that time "
                     "has passed; give more, or delete the sandbox",
                     (intmax_t)age);
}

static int check_runtime_change(const struct sandbox *sandbox,
                                const struct sandbox_settings *settings, struct error *err)
{
    bool may_run = sandbox_has_processes(sandbox) || sandbox->state == SANDBOX_CREATING;
    if (runtime_of(settings) == runtime_of(&sandbox->settings) || !may_run)
        return 0;
    return error_set(err, EBUSY,
                     "only a stopped sandbox can change its \"runtime\"; POST "
                     "/v1/sandboxes/%s/stop first",
                     sandbox->id);
}

/* Lays the call's arguments over a copy of its sandbox's settings. `protect` and `env` grow. */
static int take_changes(const struct call *call, struct sandbox_settings *settings,
                        struct error *err)
{
    const struct sandbox *sandbox = &call->sandbox;
    const struct sandbox_settings *before = &sandbox->settings;
    json_auto_t *changes = json_deep_copy(call->arguments);
    json_array_extend(json_object_get(changes, "protect"), before->protect);
    json_object_update_missing(json_object_get(changes, "env"), before->env);
    sandbox_settings_update(settings, changes);
    if (settings->memory < before->memory)
        settings->shm_size = MIN(settings->shm_size, settings->memory / 2);

    owned_tenant_settings struct tenant_settings tenant = sandbox_tenant_settings(sandbox);
    if (capacity_check(changes, before, err) < 0 ||
        runtime_apply_policy(&tenant, changes, settings, err) < 0 || normalize(settings, err) < 0 ||
        agent_check_defaults(call, &tenant, settings, err) < 0)
        return error_result(err);
    if (!json_object_get(changes, "network"))
        return 0;
    return take_network(call, sandbox->tenant, tenant.network, settings, err);
}

int sandbox_changed_settings(const struct call *call, struct sandbox_settings *settings,
                             struct error *err)
{
    const struct sandbox *sandbox = &call->sandbox;
    const json_t *users = json_object_get(call->arguments, "sharedWith");
    if (users && !text_equal(sandbox->owner, call->caller->user_id))
        return error_set(err, EACCES, "only its owner, %s, can share a sandbox", sandbox->user);

    *settings = sandbox_settings_copy(&sandbox->settings);
    if (!caller_is_agent(call->caller)) /* a person's change makes it a person's sandbox */
        settings->bounds = NULL;
    if (agent_check_arguments(call, err) < 0 || check_ttl(call, err) < 0 ||
        take_changes(call, settings, err) < 0 || agent_check_change(call, settings, err) < 0 ||
        check_runtime_change(sandbox, settings, err) < 0)
        return error_result(err);
    return users ? take_sharing(sandbox, users, settings, err) : 0;
}

int sandbox_fork_settings(const struct call *call, struct sandbox_settings *settings,
                          struct error *err)
{
    *settings = sandbox_settings_copy(&call->sandbox.settings);
    settings->shared_with = NULL;
    /* What the operator allowed one sandbox does not spread. */
    settings->network_by_operator &= caller_may_exceed_tenant(call->caller);
    project_prepare_fork(&call->sandbox, settings);

    owned_settings struct sandbox_settings bounds = agent_bounds(&call->sandbox.settings);
    if (pins_tighten(call->caller, &bounds, err) < 0)
        return error_result(err);
    bounds_tighten(settings, &bounds);
    return take_changes(call, settings, err) ?: agent_mark_new(call, &bounds, settings, err);
}

int sandbox_check_name(const char *name, struct error *err)
{
    if (text_after(name, SANDBOX_ID_PREFIX))
        return error_set(err, EINVAL,
                         "\"name\" must not start with " SANDBOX_ID_PREFIX ", as ids do");
    return 0;
}

static void describe_settings(const struct sandbox *sandbox, json_t *into)
{
    json_auto_t *names = json_array();
    const char *id;
    json_t *name;
    json_object_foreach (sandbox->settings.shared_with, id, name)
        json_array_append(names, name);

    owned_tenant_settings struct tenant_settings tenant = sandbox_tenant_settings(sandbox);
    struct sandbox_settings shown = sandbox->settings;
    shown.runtime = shown.runtime ?: NATIVE;
    shown.network = shown.network ?: tenant.network;
    shown.shared_with = shown.shared_with ? names : NULL;
    shown.env = NULL; /* it may hold secrets */
    shown.mounts = shown.devices = shown.project = shown.bounds = NULL;
    shown.agent_key = NULL;
    shown.network_by_operator = false;
    json_object_update_new(into, sandbox_settings_json(&shown));

    if (sandbox->settings.bounds)
        json_set_flag(into, "byAgent", true);
    if (json_object_size(project_notes_of(&sandbox->settings).set_up) > 0)
        json_set_text(into, "setupJob", SETUP_JOB);
    attachments_describe(sandbox, into);
}

void sandbox_describe(const struct sandbox *sandbox, json_t *into)
{
    json_set_text(into, "id", sandbox->id);
    json_set_text(into, "name", sandbox->name);
    json_set_text(into, "user", sandbox->user);
    sandbox_describe_state(sandbox, into);
    if (*json_get_text(sandbox->row, "node"))
        json_object_set(into, "node", json_object_get(sandbox->row, "node"));
    describe_settings(sandbox, into);
    json_set_text(into, "createdAt", sandbox->created_at);

    const struct timespec expiry = { json_get_integer(sandbox->row, "expires") };
    if (expiry.tv_sec)
        json_set_text(into, "expiresAt", timestamp_of(expiry).text);
}
