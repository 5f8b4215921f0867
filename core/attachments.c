#include "core/attachments.h"

#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/settings.h"

static const char *group_of(const struct attached *one)
{
    return one->is_device ? "devices" : "mounts";
}

static struct attached resolve(const char *word, bool is_device)
{
    struct attached one = { .is_device = is_device };
    bool narrowed = !is_device && text_ends_with(word, READ_ONLY_SUFFIX);
    snprintf(one.name, sizeof(one.name), "%.*s",
             (int)(strlen(word) - (narrowed ? strlen(READ_ONLY_SUFFIX) : 0)), word);

    const json_t *entry =
        json_object_get(json_object_get(settings.attachments, group_of(&one)), one.name);
    one.path = json_get_text(entry, "path");
    one.source = json_get_text(entry, "source");
    one.read_only = narrowed || json_get_flag(entry, "readOnly");
    one.writable_git = json_get_flag(entry, "writableGit");
    one.is_huge = json_get_flag(entry, "noScan");
    return one;
}

static void add_all(struct attachment_list *list, const json_t *words, bool are_devices)
{
    for (size_t i = 0; i < json_array_size(words) && list->count < ATTACHMENT_SLOTS; i++)
        list->items[list->count++] = resolve(json_text(json_array_get(words, i)), are_devices);
}

const struct attached *attachments_find_at(const struct attachment_list *list, const char *path)
{
    each_attached (one, list) {
        if (text_equal(one->path, path))
            return one;
    }
    return NULL;
}

struct attachment_list attachments_of(const struct sandbox *sandbox)
{
    struct attachment_list list = { 0 };
    add_all(&list, sandbox->settings.mounts, false);

    /* --workspace is not stored, so it comes and goes with the flag. */
    const struct attached workspace = resolve(WORKSPACE_MOUNT, false);
    if (workspace.path && text_equal(sandbox->owner, OPERATOR_ID) &&
        text_equal(sandbox->name, "default") && !attachments_find_at(&list, WORKSPACE_MOUNT_PATH)) {
        list = (struct attachment_list){ 1, { workspace } };
        add_all(&list, sandbox->settings.mounts, false);
    }
    add_all(&list, sandbox->settings.devices, true);
    return list;
}

int attachments_check_new(const struct call *call, const struct sandbox_settings *chosen,
                          struct error *err)
{
    size_t count = json_array_size(chosen->mounts) + json_array_size(chosen->devices);
    if (count > 0 && !caller_may_exceed_tenant(call->caller))
        return error_set(err, EACCES,
                         "only the operator can give a sandbox \"mounts\" or \"devices\", and only "
                         "over REST; leave them out");
    if (count > ATTACHMENT_LIMIT)
        return error_set(err, EINVAL, "a sandbox can have at most %d mounts and devices",
                         ATTACHMENT_LIMIT);

    const struct attachment_list list = attachments_of(&(struct sandbox){ .settings = *chosen });
    each_attached (one, &list) {
        if (!one->path)
            return error_set(err, EINVAL,
                             "\"%s\" takes names from the server's configuration, unlike "
                             "\"%s\"; `hutch up %s NAME=PATH` adds one",
                             group_of(one), one->name, one->is_device ? "--device" : "--mount");

        const struct attached *first = attachments_find_at(&list, one->path);
        if (first != one)
            return error_set(err, EINVAL, "\"%s\" and \"%s\" would both be at %s; leave one out",
                             first->name, one->name, one->path);
    }
    return 0;
}

struct attachments attachments_for_supervisor(const struct sandbox *sandbox)
{
    const struct attachment_list list = attachments_of(sandbox);
    struct attachments attachments = { 0 };
    each_attached (one, &list) {
        struct attachment *slot = &attachments.slots[one - list.items];
        slot->kind = !one->path       ? ATTACH_NOTHING
                     : one->is_device ? ATTACH_DEVICE
                     : one->read_only ? ATTACH_FOLDER_READ_ONLY
                                      : ATTACH_FOLDER;
        snprintf(slot->name, sizeof(slot->name), "%.*s", (int)sizeof(slot->name) - 1, one->name);
        slot->source_hash = text_hash(one->source ?: "");
    }
    return attachments;
}

void attachments_describe(const struct sandbox *sandbox, json_t *into)
{
    const struct attachment_list list = attachments_of(sandbox);
    each_attached (one, &list) {
        json_t *entry = json_pack("{ss ss*}", "name", one->name, "path", one->path);
        if (one->path && !one->is_device)
            json_set_flag(entry, "readOnly", one->read_only);
        if (one == list.items || one->is_device != one[-1].is_device)
            json_object_set_new(into, group_of(one), json_array());
        json_array_append_new(json_object_get(into, group_of(one)), entry);
    }
}

static bool is_in_history(const struct attached *one)
{
    return attached_is_writable(one) && pathname_within(one->path, WORKSPACE_MOUNT_PATH);
}

/* A fork keeps the other mounts, and one of those would hide a copy beneath it. */
static bool is_copied(const struct attachment_list *list, const struct attached *one)
{
    each_attached (outer, list) {
        if (outer->path && pathname_within(one->path, outer->path) &&
            (!is_in_history(outer) || outer->is_huge))
            return false;
    }
    return true;
}

bool attachments_is_chosen(const struct attachment_list *list, const struct attached *one,
                           enum mount_choice choice)
{
    if (!one->path || one->is_device)
        return false;
    if (choice == MOUNTS_IN_HISTORY)
        return is_in_history(one);
    return choice == MOUNTS_ALL || is_copied(list, one) == (choice == MOUNTS_COPIED);
}

json_t *attachments_mount_points(const struct sandbox *sandbox, enum mount_choice choice)
{
    const struct attachment_list list = attachments_of(sandbox);
    json_t *points = json_array();
    each_attached (one, &list) {
        if (attachments_is_chosen(&list, one, choice))
            json_array_append_new(points, json_string(one->path));
    }
    return points;
}

struct attachments attachments_for_copying(const struct sandbox *sandbox)
{
    const struct attachment_list list = attachments_of(sandbox);
    struct attachments attachments = attachments_for_supervisor(sandbox);
    each_attached (one, &list) {
        if (attachments_is_chosen(&list, one, MOUNTS_NOT_COPIED))
            attachments.slots[one - list.items].kind = ATTACH_FOLDER_READ_ONLY;
    }
    return attachments;
}
