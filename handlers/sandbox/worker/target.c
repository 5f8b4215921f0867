#include "handlers/sandbox/worker/target.h"

#include "fcgi/guest.h"
#include "handlers/sandbox/worker/lifecycle.h"
#include "lib/text.h"

#define DEFAULT_NAME "default"
#define ATTEMPTS 4

int sandbox_settings(const json_t *arguments, json_t **settings, struct error *err)
{
    /* Files in /dev/shm count as memory and no kill frees them, so room must stay for commands. */
    int64_t memory = json_get_integer(arguments, "memory");
    int64_t shm = json_get_integer(arguments, "shmSize") ?: memory / 2;
    if (shm > memory / 4 * 3)
        return error_set(
            err, EINVAL,
            "\"shmSize\" counts as memory, and may be at most three quarters of \"memory\"");

    *settings = json_copy((json_t *)arguments);
    json_object_del(*settings, "name");
    json_set_integer(*settings, "shmSize", shm);
    json_object_set_new(*settings, "network", json_pack("{ss}", "mode", "none"));
    return 0;
}

json_t *sandbox_default_settings(void)
{
    json_auto_t *arguments = NULL;
    json_t *settings = NULL;
    struct error ignored;
    arguments_convert(operation_find("sandbox_create")->arguments, NULL, &arguments, &ignored);
    sandbox_settings(arguments, &settings, &ignored);
    return settings;
}

/* Of many first calls one inserts the row, and the others find it. */
static int find_or_insert(struct call *call, const char *name, struct error *err)
{
    const char *owner = call->caller->user_id;
    int status = sandboxes_find(owner, name, &call->sandbox, err);
    if (status != -ENOENT)
        return status;

    json_auto_t *settings = sandbox_default_settings();
    status = sandboxes_insert(owner, name, settings, &call->sandbox, err);
    return status == -EEXIST ? sandboxes_find(owner, name, &call->sandbox, err) : status;
}

static int connect_guest(struct call *call, struct error *err)
{
    if (call->sandbox.state == SANDBOX_RUNNING) {
        call->guest = guest_dial(call->sandbox.id, err);
        if (call->guest != -ENOENT && call->guest != -ECONNREFUSED)
            return call->guest;
    }

    free(take_ptr(call->restarted));
    if (lifecycle_apply(&call->sandbox, SANDBOX_START, &call->restarted, err) < 0)
        return error_result(err);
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
        status = made_at_first_use
                     ? find_or_insert(call, name, err)
                     : sandboxes_find(call->caller->user_id, name, &call->sandbox, err);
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
        return sandboxes_find(call->caller->user_id, name_of(call), &call->sandbox, err);
    return target_connect(call, err);
}
