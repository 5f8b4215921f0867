/* New sandboxes: on an image, from a snapshot, or as a fork. */

#include "core/sandbox/create.h"
#include "core/attachments.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/project.h"
#include "core/sandbox/settings.h"
#include "core/sandbox/target.h"
#include "core/snapshot/access.h"
#include "core/snapshot/lifecycle.h"
#include "core/snapshot/restrictions.h"

worker_handler sandbox_create, sandbox_fork;

static int take_snapshot_argument(struct call *call, struct sandbox_settings *inherited,
                                  json_t *result, struct error *err)
{
    json_auto_t *row = NULL;
    json_auto_t *snapshot = json_object();
    if (snapshot_find(call, "snapshot", SNAPSHOT_USE, &row, err) < 0 ||
        restrictions_for_copy(call, row, inherited, err) < 0)
        return error_result(err);
    snapshot_describe(row, snapshot);

    const char *image = json_get_text(call->arguments, "image");
    if (image && !text_equal(image, json_get_text(snapshot, "image")))
        return error_set(err, EINVAL, "the snapshot is on the image \"%s\"; leave \"image\" out",
                         json_get_text(snapshot, "image"));
    json_object_set(call->arguments, "image", json_object_get(snapshot, "image"));
    json_object_set(call->arguments, "snapshot", json_object_get(snapshot, "id"));

    const json_t *mount = json_array_get(json_object_get(snapshot, "excludedMounts"), 0);
    if (mount)
        json_add_message(result, "The snapshot lacks what was mounted from the host, such as %s.",
                         json_text(mount));
    return 0;
}

static int insert_new(struct call *call, struct new_sandbox *row, json_t *result, struct error *err)
{
    owned_settings struct sandbox_settings inherited = { 0 };
    owned_settings struct sandbox_settings settings = { 0 };
    if ((json_get_text(call->arguments, "snapshot") &&
         take_snapshot_argument(call, &inherited, result, err) < 0) ||
        sandbox_new_settings(call, call->arguments, &inherited, &settings, err) < 0)
        return error_result(err);
    row->settings = &settings;
    return target_insert(call, row, err);
}

static int insert_on(struct call *call, struct new_sandbox row, const struct new_snapshot *snapshot,
                     struct error *err)
{
    owned_settings struct sandbox_settings settings = { 0 };
    if (!snapshot->copies_mounts)
        project_forgo_copies(&call->sandbox);
    if (sandbox_fork_settings(call, &settings, err) < 0)
        return error_result(err);
    settings.snapshot = snapshot->id;
    row.settings = &settings;
    return target_insert(call, &row, err);
}

static void explain_mounts(const struct sandbox *source, bool has_copies, json_t *result)
{
    const struct attachment_list list = attachments_of(source);
    each_attached (one, &list) {
        if (has_copies && attachments_is_chosen(&list, one, MOUNTS_COPIED))
            json_add_message(result, "The fork has a private copy of %s.", one->path);
        else if (attached_is_writable(one))
            json_add_message(result, "In the fork, %s is the host's folder, read-only.", one->path);
    }
}

static int insert_fork(struct call *call, struct new_sandbox *row, json_t *result,
                       struct error *err)
{
    /* Settings that would be refused must not cost a snapshot. */
    owned_settings struct sandbox_settings checked = { 0 };
    struct new_snapshot snapshot = { .kind = "fork", .copies_mounts = true };
    owned_fd int lock = lifecycle_lock_files(&call->sandbox, err);
    if (lock < 0 || sandbox_fork_settings(call, &checked, err) < 0 ||
        snapshot_take(call, &snapshot, NULL, err) < 0)
        return error_result(err);
    drop_fd(&lock);

    explain_mounts(&call->sandbox, snapshot.copies_mounts, result);
    if (insert_on(call, *row, &snapshot, err) < 0) {
        snapshot_remove(snapshot.id, &(struct error){ 0 });
        return error_result(err);
    }
    snapshots_tie(snapshot.id, call->sandbox.id, err); /* untied, it only stays longer */
    return 0;
}

int sandbox_create(struct call *call, json_t *result, struct error *err)
{
    return sandbox_make(call, insert_new, result, err);
}

int sandbox_fork(struct call *call, json_t *result, struct error *err)
{
    return sandbox_make(call, insert_fork, result, err);
}
