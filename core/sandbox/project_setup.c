#include "core/sandbox/project_setup.h"

#include <inttypes.h>

#include "core/attachments.h"
#include "core/sandbox/guest.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/project.h"
#include "core/tools.h"
#include "lib/io.h"
#include "store/redis/jobs.h"

static const struct field env_fields[] = { { .name = "env", .type = FIELD_ENV }, { 0 } };

/* Replaces the project's variables with `wanted`. Those that the sandbox was created with win. */
static void put_variables(struct sandbox_settings *settings, json_t *wanted)
{
    struct project_notes notes = project_notes_of(settings);
    json_t *env = json_copy(settings->env) ?: json_object();
    json_auto_t *names = json_array();
    size_t index;
    const char *name;
    json_t *value;

    json_array_foreach (notes.env, index, value)
        json_object_del(env, json_text(value));
    json_object_foreach (wanted, name, value) {
        if (json_object_get(env, name))
            continue;
        json_object_set(env, name, value);
        json_array_append_new(names, json_string(name));
    }
    notes.env = names;
    sandbox_settings_put(settings, SETTING(env), env);
    project_put_notes(settings, notes);
}

static void put_set_up(struct sandbox_settings *settings, json_t *folders)
{
    struct project_notes notes = project_notes_of(settings);
    json_object_update(folders, notes.set_up);
    notes.set_up = folders;
    project_put_notes(settings, notes);
}

/* Changes the settings as they are now, which a PATCH may have changed meanwhile. */
static int store_with(struct sandbox *sandbox,
                      void (*put)(struct sandbox_settings *settings, json_t *value), json_t *value,
                      struct error *err)
{
    owned_fd int lock = lifecycle_lock(sandbox, err);
    if (lock < 0)
        return lock;

    owned_settings struct sandbox_settings changed = sandbox_settings_copy(&sandbox->settings);
    put(&changed, value);
    if (json_equal(changed.values, sandbox->settings.values))
        return 0;
    return sandboxes_update(sandbox, sandbox->name, &changed, err);
}

/* Asks without the variables of last time, or a PATH that extends itself would grow. */
static int ask_for_plan(struct call *call, json_t *plan, struct error *err)
{
    json_auto_t *arguments = json_object();
    json_auto_t *answer = json_object();
    json_auto_t *checked = NULL;
    put_variables(&call->sandbox.settings, NULL);
    if (guest_ask(call, "guest_project", arguments, answer, err) < 0)
        return error_result(err);

    json_auto_t *env = json_pack("{sO*}", "env", json_object_get(answer, "env"));
    if (arguments_convert(env_fields, env, &checked, err) < 0)
        return error_prefix(err, "devcontainer.json");
    json_object_update(answer, checked);
    return json_object_update(plan, answer);
}

static int start_job(struct call *call, const char *command, struct error *err)
{
    json_auto_t *arguments = json_pack("{ss ss}", "id", SETUP_JOB, "command", command);
    json_auto_t *record = json_object();
    if (guest_ask(call, "shell_background", arguments, record, err) < 0)
        return error_prefix(err, "the commands of devcontainer.json did not start");
    jobs_record_started(call->sandbox.id, record);
    return 0;
}

/* Until they have succeeded, and for each folder, since --workspace may later name another. */
static int run_commands(struct call *call, const struct attached *workspace, const json_t *plan,
                        json_t *result, struct error *err)
{
    owned_mem char *folder = xformat("%" PRIx64, text_hash(workspace->source));
    const char *command = json_get_text(plan, "command");
    struct project_notes notes = project_notes_of(&call->sandbox.settings);
    bool begun = json_object_get(notes.set_up, folder);
    if (!command || notes.fork || (begun && !json_get_flag(plan, "unfinished")))
        return 0;
    if (start_job(call, command, err) < 0)
        return error_result(err);

    json_set_text(result, "setupJob", SETUP_JOB);
    json_add_message(result, "The commands of devcontainer.json have started as the job "
                             "\"" SETUP_JOB "\"; follow it with shell_check.");
    if (json_get_text(plan, "unused"))
        json_add_message(result, "These of its keys are not used: %s.",
                         json_get_text(plan, "unused"));

    json_auto_t *folders = json_pack("{sb}", folder, true);
    return store_with(&call->sandbox, put_set_up, folders, err);
}

static json_t *variables_for(const struct attachment_list *list)
{
    each_attached (one, list) {
        if (attached_is_writable(one))
            return json_pack("{ss}", TAR_VARIABLE, TAR_OPTIONS);
    }
    return json_object();
}

static int set_up(struct call *call, const struct attachment_list *list, json_t *result,
                  struct error *err)
{
    const struct attached *workspace = attachments_find_at(list, WORKSPACE_MOUNT_PATH);

    /* Or a key that may only write files could write devcontainer.json, and so run commands. */
    if (workspace && !tools_usable("shell_background", call->caller->tools))
        return 0;

    /* Not the sandbox's own lock, or a guest that stalls could hold up its stop. */
    owned_fd int lock = lock_key(WORKER_DIR "/projects.lock", call->sandbox.id, err);
    if (lock < 0 || sandboxes_find_by_id(call->sandbox.id, &call->sandbox, err) < 0)
        return error_result(err);

    json_auto_t *plan = json_object();
    json_auto_t *variables = variables_for(list);
    int planned = workspace ? ask_for_plan(call, plan, err) : 0;
    if (planned == -ECANCELED)
        return planned;

    json_object_update(variables, json_object_get(plan, "env"));
    if (store_with(&call->sandbox, put_variables, variables, err) < 0 || planned < 0)
        return error_result(err);
    return workspace ? run_commands(call, workspace, plan, result, err) : 0;
}

void project_started(struct call *call, json_t *result)
{
    /* To refuse the start would lock the sandbox's own files away. */
    const struct attachment_list list = attachments_of(&call->sandbox);
    each_attached (one, &list) {
        if (!one->path)
            json_add_message(result,
                             "The server no longer offers \"%s\", so the sandbox runs without it.",
                             one->name);
    }

    bool has_mounts = list.count > 0 && !list.items[0].is_device;
    bool has_variables = json_array_size(project_notes_of(&call->sandbox.settings).env) > 0;
    struct error err;
    if ((has_mounts || has_variables) && set_up(call, &list, result, &err) < 0)
        json_add_message(result,
                         "The project is not set up: %s. The sandbox runs, and its next start "
                         "tries again.",
                         err.text);
}
