#include "core/sandbox/agents.h"

#include "core/sandbox/bounds.h"
#include "lib/text.h"

bool caller_is_agent(const struct caller *caller)
{
    return caller && !caller_may(caller, ACCESS_MEMBER);
}

bool agent_created(const struct caller *caller, const struct sandbox *sandbox)
{
    return text_equal(sandbox->settings.agent_key, caller->key_id);
}

bool agent_owns(const struct caller *caller, const struct sandbox *sandbox)
{
    return caller_is_agent(caller) && sandbox->settings.bounds &&
           (!caller->sandboxes || agent_created(caller, sandbox));
}

int agent_check_owner(const struct call *call, const char *verb, struct error *err)
{
    if (!caller_is_agent(call->caller) || agent_owns(call->caller, &call->sandbox))
        return 0;
    return error_set(err, EACCES,
                     "the sandbox \"%s\" is a person's, so an agent's key may not %s it; ask them "
                     "to, or create a sandbox of your own",
                     call->sandbox.name, verb);
}

struct sandbox_settings agent_bounds(const struct sandbox_settings *settings)
{
    return settings->bounds ? sandbox_settings_of(settings->bounds) : bounds_pick(settings);
}

void agent_add_bounds(struct sandbox_settings *settings, const struct sandbox_settings *bounds)
{
    if (!settings->bounds)
        return;
    owned_settings struct sandbox_settings all = agent_bounds(settings);
    bounds_tighten(&all, bounds);
    sandbox_settings_put(settings, SETTING(bounds), sandbox_settings_json(&all));
}

static int check_bounds(const struct sandbox_settings *settings,
                        const struct sandbox_settings *bounds, struct error *err)
{
    size_t excess = bounds_excess(settings, bounds);
    if (!excess)
        return 0;

    json_auto_t *bound = sandbox_settings_get(bounds, excess);
    owned_buffer struct buffer text = { 0 };
    json_add(&text, bound);
    return error_set(err, EACCES,
                     "\"%s\" is held to %.400s, which an agent's key may not loosen; leave it out, "
                     "or ask a person to change it",
                     sandbox_settings_name(excess), text.data);
}

/* Other keys' calls go to that sandbox, and --workspace gives it the host's folder. */
static int check_name(const struct call *call, struct error *err)
{
    if (call->caller->sandboxes &&
        text_equal(json_get_text(call->arguments, "name"), DEFAULT_SANDBOX))
        return error_set(err, EACCES,
                         "a pinned key may not name a sandbox \"" DEFAULT_SANDBOX
                         "\"; choose another name");
    return 0;
}

/* History is what lets a person undo the agent's work, in the agent's own sandboxes too. */
static int check_history(const struct call *call, struct error *err)
{
    if (json_is_false(json_object_get(call->arguments, "history")))
        return error_set(err, EACCES,
                         "an agent's key may not turn \"history\" off; leave it out, or ask a "
                         "person to change it");
    return 0;
}

int agent_mark_new(const struct call *call, const struct sandbox_settings *bounds,
                   struct sandbox_settings *settings, struct error *err)
{
    settings->agent_key = NULL;
    settings->bounds = NULL;
    if (!caller_is_agent(call->caller))
        return 0;

    settings->agent_key = call->caller->key_id;
    sandbox_settings_put(settings, SETTING(bounds), sandbox_settings_json(bounds));
    return check_name(call, err) ?: check_history(call, err) ?: check_bounds(settings, bounds, err);
}

int agent_check_arguments(const struct call *call, struct error *err)
{
    /* Neither direction is the strict one: a shorter ttl deletes, and fewer checkpoints prune. */
    static const struct {
        const char *argument, *verb;
    } owners_only[] = {
        { "name", "rename" },
        { "ttl", "give another \"ttl\" to" },
        { "maxCheckpoints", "give another \"maxCheckpoints\" to" },
    };

    if (caller_is_agent(call->caller) && json_object_get(call->arguments, "sharedWith"))
        return error_set(err, EACCES, "an agent's key may not share a sandbox; ask a person to");
    for (size_t i = 0; i < COUNT_OF(owners_only); i++) {
        if (json_object_get(call->arguments, owners_only[i].argument) &&
            agent_check_owner(call, owners_only[i].verb, err) < 0)
            return error_result(err);
    }
    return check_name(call, err);
}

int agent_check_change(const struct call *call, const struct sandbox_settings *settings,
                       struct error *err)
{
    if (!caller_is_agent(call->caller))
        return 0;

    const struct sandbox_settings *before = &call->sandbox.settings;
    owned_settings struct sandbox_settings inherited = agent_bounds(before);
    return check_history(call, err)
               ?: check_bounds(settings,
                               agent_owns(call->caller, &call->sandbox) ? &inherited : before, err);
}

int agent_check_defaults(const struct call *call, const struct tenant_settings *tenant,
                         const struct sandbox_settings *settings, struct error *err)
{
    if (!agent_owns(call->caller, &call->sandbox))
        return 0;

    const struct sandbox_settings *before = &call->sandbox.settings;
    owned_settings struct sandbox_settings inherited = agent_bounds(before);
    owned_settings struct sandbox_settings defaults = sandbox_settings_of(tenant->sandbox_defaults);
    owned_settings struct sandbox_settings bounds =
        bounds_pick_loosened(&defaults, (struct settings_change){ before, settings, &inherited });
    return check_bounds(settings, &bounds, err);
}
