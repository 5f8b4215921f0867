#include "core/sandbox/target.h"

#include "core/auth/sandbox_access.h"
#include "core/sandbox/admission.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/guest.h"
#include "core/sandbox/idle.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/pins.h"
#include "core/sandbox/project_setup.h"
#include "core/sandbox/settings.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/supervisor.h"

#define ATTEMPTS 4

static int find(struct call *call, enum target target, const char *name, struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    int status = text_after(name, SANDBOX_ID_PREFIX)
                     ? sandboxes_find_by_id(name, sandbox, err)
                     : sandboxes_find_by_name(call->caller->user_id, name, sandbox, err);
    if (status == 0)
        status = pins_reach(call->caller, sandbox)
                     ? sandbox_check_access(sandbox, call->caller, target,
                                            call->operation->effect == EFFECT_NONE, err)
                     : sandboxes_not_found(name, err);
    if (status == -ENOENT)
        sandbox_free(sandbox);
    return status;
}

int target_insert(struct call *call, const struct new_sandbox *row, struct error *err)
{
    return admission_insert(call->caller->tenant, row, &call->sandbox, err);
}

char *target_default(const struct call *call)
{
    const char *named = call->client->sandbox;
    return named ? xstrdup(named) : pins_first(call->caller) ?: xstrdup(DEFAULT_SANDBOX);
}

static char *name_of(const struct call *call)
{
    const char *given = json_get_text(call->arguments, "sandbox");
    return given ? xstrdup(given) : target_default(call);
}

static bool is_made_at_first_use(const struct call *call, const char *name)
{
    return !text_after(name, SANDBOX_ID_PREFIX) && !call->caller->sandboxes &&
           (text_equal(name, DEFAULT_SANDBOX) || text_equal(name, call->client->sandbox));
}

void target_peek(struct call *call)
{
    owned_mem char *name = name_of(call);
    int status = find(call, TARGET_RECORD, name, &(struct error){ 0 });
    if (status < 0)
        sandbox_free(&call->sandbox);
    if (status == -ENOENT && is_made_at_first_use(call, name))
        call->sandbox = (struct sandbox){ .owner = call->caller->user_id,
                                          .name = call->client->sandbox ?: DEFAULT_SANDBOX };
}

/* Of many first calls one inserts the row, and the others find it. */
static int find_or_insert(struct call *call, enum target target, struct error *err)
{
    owned_mem char *name = name_of(call);
    int status = find(call, target, name, err);
    if (status != -ENOENT || !is_made_at_first_use(call, name))
        return status;

    owned_settings struct sandbox_settings settings = { 0 };
    status = sandbox_new_settings(call, NULL, NO_SETTINGS, &settings, err)
                 ?: target_insert(
                        call, &(struct new_sandbox){ call->caller->user_id, name, &settings }, err);
    if (status == -EEXIST)
        return find(call, target, name, err);
    /* The room may have gone to that very row. */
    return (status == -ERROR_QUOTA_EXCEEDED || status == -ERROR_NO_CAPACITY) &&
                   find(call, target, name, &(struct error){ 0 }) == 0
               ? 0
               : status;
}

int target_reconnect(struct call *call, struct error *err)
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

static int connect_guest(struct call *call, struct error *err)
{
    if (lifecycle_refuse_elsewhere(&call->sandbox, err) < 0)
        return error_result(err);

    drop_fd(&call->presence);
    call->presence = idle_hold_off(&call->sandbox, err);
    if (call->presence < 0 || target_reconnect(call, err) < 0)
        return error_result(err);

    /* A notice is given once, so not to someone who only watches, or to a stream. */
    bool tells = call->operation->flow == FLOW_JSON && !(call->caller && call->caller->signed_in);
    const char *notice = tells ? sandboxes_take_notice(&call->sandbox) : NULL;
    if (notice)
        json_add_message(call->notes, "%s", notice);
    return 0;
}

int target_connect(struct call *call, struct error *err)
{
    /* Nothing has been sent yet, so a sandbox that is deleted or stopped under us costs a retry. */
    int status = -ENOENT;
    for (int attempt = 0; attempt < ATTEMPTS && (status == -ENOENT || status == -ECONNRESET);
         attempt++)
        status = find_or_insert(call, TARGET_GUEST, err) ?: connect_guest(call, err);
    return status;
}

int target_find_files(struct call *call, struct error *err)
{
    return find_or_insert(call, TARGET_FILES, err) ?: lifecycle_settle(&call->sandbox, err);
}

int target_find_record(struct call *call, struct error *err)
{
    return find_or_insert(call, TARGET_RECORD, err) ?: lifecycle_settle(&call->sandbox, err);
}

int target_find(struct call *call, struct error *err)
{
    switch (call->operation->target) {
    case TARGET_RECORD: {
        owned_mem char *name = name_of(call);
        return find(call, TARGET_RECORD, name, err);
    }
    case TARGET_FILES:
        return target_find_files(call, err);
    case TARGET_GUEST:
        return target_connect(call, err);
    case TARGET_NONE:
        break;
    }
    return 0;
}
