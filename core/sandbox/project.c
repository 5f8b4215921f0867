#include "core/sandbox/project.h"

#include "core/attachments.h"
#include "proto/members.h"

static const struct field note_fields[] = {
    { .name = "env", MEMBER(struct project_notes, env, WORDS) },
    { .name = "setUp", MEMBER(struct project_notes, set_up, ANY) },
    { .name = "fork", MEMBER(struct project_notes, fork, ANY) },
    { 0 },
};

struct project_notes project_notes_of(const struct sandbox_settings *settings)
{
    struct project_notes notes = { 0 };
    members_unpack(note_fields, settings->project, &notes);
    return notes;
}

void project_put_notes(struct sandbox_settings *settings, struct project_notes notes)
{
    sandbox_settings_put(settings, SETTING(project), members_pack(note_fields, &notes, 0));
}

static bool shows_git_refusal(const json_t *output)
{
    const char *text = json_string_value(output) ?: "";
    for (const char *end = text; (end = strstr(end, ": Read-only file system")); end++) {
        const char *line = memrchr(text, '\n', (size_t)(end - text)) ?: text;
        if (memmem(line, (size_t)(end - line), ".git/", strlen(".git/")))
            return true;
        text = end;
    }
    return false;
}

void project_explain_git(const struct sandbox *sandbox, json_t *result)
{
    bool guards_git = false;
    const struct attachment_list list = attachments_of(sandbox);
    each_attached (one, &list)
        guards_git |= attached_is_writable(one) && !one->writable_git;

    bool refused = false;
    for (const char *const *name = CHOICES("stdout", "stderr", "output"); guards_git && *name;
         name++)
        refused |= shows_git_refusal(json_object_get(result, *name));
    if (refused)
        json_add_message(result,
                         "The .git of a mounted folder is read-only, because a hook or setting "
                         "there would run on the person's machine. Leave your changes for them to "
                         "commit, or commit in a private copy made by sandbox_fork. They can also "
                         "give the mount the option writable-git.");
}

/* No start will read devcontainer.json again, so its variables become the sandbox's own. */
static void adopt_variables(struct sandbox_settings *settings)
{
    json_t *env = json_copy(settings->env);
    if (text_equal(json_get_text(env, TAR_VARIABLE), TAR_OPTIONS))
        json_object_del(env, TAR_VARIABLE);
    sandbox_settings_put(settings, SETTING(env), env);
    settings->project = NULL;
}

static json_t *read_only_names(const struct attachment_list *list, bool with_copied)
{
    json_t *names = json_array();
    each_attached (one, list) {
        if (!one->is_device && (with_copied || !attachments_is_chosen(list, one, MOUNTS_COPIED)))
            json_array_append_new(names, json_sprintf("%s" READ_ONLY_SUFFIX, one->name));
    }
    return names;
}

void project_forgo_copies(struct sandbox *source)
{
    const struct attachment_list list = attachments_of(source);
    sandbox_settings_put(&source->settings, SETTING(mounts), read_only_names(&list, true));
}

void project_prepare_fork(const struct sandbox *source, struct sandbox_settings *settings)
{
    const struct attachment_list list = attachments_of(source);
    const struct attached *workspace = attachments_find_at(&list, WORKSPACE_MOUNT_PATH);
    if (workspace && attachments_is_chosen(&list, workspace, MOUNTS_COPIED))
        adopt_variables(settings);

    json_auto_t *mounts = read_only_names(&list, false);
    settings->devices = settings->mounts = NULL;
    if (json_array_size(mounts) == 0)
        return;

    json_auto_t *none = json_object();
    sandbox_settings_put(settings, SETTING(mounts), json_incref(mounts));
    project_put_notes(settings,
                      (struct project_notes){ project_notes_of(settings).env, none, json_true() });
}
