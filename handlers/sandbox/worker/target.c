#include "handlers/sandbox/worker/target.h"

#include "fcgi/guest.h"
#include "handlers/project/worker/project.h"
#include "handlers/sandbox/worker/lifecycle.h"
#include "handlers/sandbox/worker/quota.h"
#include "handlers/sandbox/worker/settings.h"
#include "lib/text.h"

#define DEFAULT_NAME "default"
#define ATTEMPTS 4

bool sandbox_is_shared_with(const struct sandbox *sandbox, const struct caller *caller)
{
    return json_object_get(json_object_get(sandbox->settings, "sharedWith"), caller->user_id);
}

/* An overseer may look after a sandbox, but only its owner can let anyone in. */
static int check_access(const struct call *call, const struct sandbox *sandbox, struct error *err)
{
    const struct caller *caller = call->caller;
    bool enters = call->operation->target != TARGET_RECORD;
    bool overseen = caller_oversees(caller, sandbox->tenant_id),
         shared = sandbox_is_shared_with(sandbox, caller);

    if (text_equal(sandbox->owner, caller->user_id) || (enters ? shared : overseen) ||
        (shared && call->operation->effect == EFFECT_NONE))
        return 0;
    if (shared)
        return error_set(err, EACCES, "only its owner, %s, can do that to this sandbox",
                         sandbox->user);
    if (overseen && text_equal(sandbox->tenant_id, caller->tenant_id))
        return error_set(
            err, EACCES,
            "that sandbox is %s's, who can let you in by adding you to its \"sharedWith\"",
            sandbox->user);
    return sandboxes_not_found(sandbox->id, err);
}

static int find(struct call *call, const char *name, struct error *err)
{
    if (!text_after(name, SANDBOX_ID_PREFIX))
        return sandboxes_find_by_name(call->caller->user_id, name, &call->sandbox, err);

    int status =
        sandboxes_find_by_id(name, &call->sandbox, err) ?: check_access(call, &call->sandbox, err);
    if (status == -ENOENT)
        sandbox_free(&call->sandbox);
    return status;
}

int target_check_again(const struct call *call, struct error *err)
{
    if (!call->sandbox.id || text_equal(call->sandbox.owner, call->caller->user_id))
        return 0;
    owned_sandbox struct sandbox now = { 0 };
    return sandboxes_find_by_id(call->sandbox.id, &now, err) ?: check_access(call, &now, err);
}

int target_insert(struct call *call, const char *name, const json_t *arguments, struct error *err)
{
    json_auto_t *settings = NULL;
    owned_fd int admission = -1;
    if (sandbox_settings(call, arguments, &settings, err) < 0 ||
        quota_admit_new(call->caller->tenant, settings, &admission, err) < 0)
        return error_result(err);
    return sandboxes_insert(call->caller->user_id, name, settings, &call->sandbox, err);
}

/* Of many first calls one inserts the row, and the others find it. */
static int find_or_insert(struct call *call, const char *name, struct error *err)
{
    int status = find(call, name, err);
    if (status != -ENOENT)
        return status;

    status = target_insert(call, name, NULL, err);
    if (status == -EEXIST)
        return find(call, name, err);
    /* The quota may have gone to that very row. */
    return status == -EOVERFLOW && find(call, name, &(struct error){ 0 }) == 0 ? 0 : status;
}

static int connect_guest(struct call *call, struct error *err)
{
    if (call->sandbox.state == SANDBOX_RUNNING) {
        call->guest = guest_dial(call->sandbox.id, err);
        if (call->guest != -ENOENT && call->guest != -ECONNREFUSED)
            return call->guest;
    }

    call->guest = -1;
    json_object_clear(call->notes);
    if (lifecycle_advance(&call->sandbox, SANDBOX_START, call->notes, err) < 0)
        return error_result(err);
    project_started(call, call->notes);
    call->guest = guest_dial(call->sandbox.id, err);
    if (call->guest < 0)
        return error_set(err, ECONNRESET, "the sandbox stopped just as it had started; try again");
    return 0;
}

static const char *name_of(const struct call *call)
{
    return json_get_text(call->arguments, "sandbox") ?: call->client->pinned ?: DEFAULT_NAME;
}

int target_connect(struct call *call, struct error *err)
{
    const char *name = name_of(call);
    bool made_at_first_use =
        !text_after(name, SANDBOX_ID_PREFIX) &&
        (text_equal(name, DEFAULT_NAME) || text_equal(name, call->client->pinned));

    /* Nothing has been sent yet, so a sandbox that is deleted or stopped under us costs a retry. */
    int status = -ENOENT;
    for (int attempt = 0; attempt < ATTEMPTS && (status == -ENOENT || status == -ECONNRESET);
         attempt++) {
        status = made_at_first_use ? find_or_insert(call, name, err) : find(call, name, err);
        if (status == 0)
            status = connect_guest(call, err);
    }
    return status < 0 ? status : 0;
}

int target_find(struct call *call, struct error *err)
{
    if (call->operation->target == TARGET_NONE)
        return 0;
    if (call->operation->target == TARGET_RECORD)
        return find(call, name_of(call), err);
    return target_connect(call, err);
}
