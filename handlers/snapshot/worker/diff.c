#include "core/cluster.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/supervisor.h"
#include "core/sandbox/target.h"
#include "core/snapshot/access.h"
#include "handlers/history/worker/checkpoint.h"
#include "handlers/history/worker/scope.h"
#include "handlers/snapshot/worker/mounts.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/guest.h"

worker_handler snapshot_diff;

/* A patch is relative to the workspace only with `paths`: those who give `path` expect the root. */
static int take_paths(const json_t *arguments, struct snapshot_request *request, struct error *err)
{
    json_auto_t *paths = json_array();
    json_array_extend(paths, json_object_get(arguments, "paths"));
    bool in_workspace = json_array_size(paths) > 0, has_root = false;
    json_array_append(paths, json_object_get(arguments, "path"));

    owned_buffer struct buffer scopes = { 0 };
    for (size_t i = 0; i < json_array_size(paths); i++) {
        owned_mem char *scope = scope_absolute(json_text(json_array_get(paths, i)));
        in_workspace &= pathname_within(scope, WORKSPACE);
        has_root |= !*scope;
        buffer_add(&scopes, scope, strlen(scope) + 1);
    }
    if (scopes.size >= sizeof(request->scopes))
        return error_set(err, EINVAL,
                         "\"paths\" may have about 1000 bytes in all; name their folders");

    memcpy(request->scopes, buffer_text(&scopes), has_root ? 0 : scopes.size);
    if (json_get_flag(arguments, "patch"))
        request->patch = in_workspace ? PATCH_OF_WORKSPACE : PATCH_OF_ROOT;
    return 0;
}

static void explain(const struct call *call, const json_t *from, const json_t *to, json_t *result)
{
    const char *origin = json_get_text(from, "sandbox_id");
    if (!to && origin && !text_equal(origin, call->sandbox.id) &&
        !text_equal(json_get_text(from, "id"), call->sandbox.settings.snapshot))
        json_add_message(result, "The snapshot is of %s, and this compares it with \"%s\".", origin,
                         call->sandbox.name);
}

/* They go after the changes in mounts, which the result may have already. */
static void add_changes(json_t *found, json_t *result)
{
    if (json_get_flag(found, "truncated") && !json_get_flag(result, "truncated")) {
        json_set_flag(result, "truncated", true);
        json_add_message(result, "Some paths or patches are left out; ask for less with `paths`.");
    }
    json_array_extend(json_object_get(result, "changes"), json_object_get(found, "changes"));

    const json_t *first = json_object_get(result, "patch"),
                 *second = json_object_get(found, "patch");
    if (json_is_string(first) && json_is_string(second))
        json_object_set_new(result, "patch",
                            json_pack("s%+%", json_string_value(first), json_string_length(first),
                                      json_string_value(second), json_string_length(second)));
    if (json_get_text(found, "message"))
        json_add_message(result, "%s", json_get_text(found, "message"));
    json_object_update_missing(result, found);
}

/* Between two snapshots, a sandbox only says whose names are meant. */
static int find_sandbox(struct call *call, bool live, struct error *err)
{
    if (live)
        return target_find_files(call, err);
    bool named = json_get_text(call->arguments, "sandbox") || call->client->sandbox;
    return named ? target_find_record(call, err) : 0;
}

static int diff_checkpoints(struct call *call, json_t *result, struct error *err)
{
    const char *from = json_get_text(call->arguments, "from"),
               *to = json_get_text(call->arguments, "to");
    if (!is_checkpoint_id(from) || (to && !is_checkpoint_id(to)))
        return error_set(
            err, EINVAL,
            "a diff is of two snapshots or of two checkpoints, and not of one of each");

    json_auto_t *paths = scope_argument(call);
    return checkpoint_find_sandbox(call, err)
               ?: checkpoint_diff(call, from, to, paths,
                                  json_get_flag(call->arguments, "patch") ? PATCH_OF_WORKSPACE : 0,
                                  result, err);
}

int snapshot_diff(struct call *call, json_t *result, struct error *err)
{
    if (is_checkpoint_id(json_get_text(call->arguments, "from")) ||
        is_checkpoint_id(json_get_text(call->arguments, "to")))
        return diff_checkpoints(call, result, err);

    bool live = !json_get_text(call->arguments, "to");
    json_auto_t *from = NULL;
    json_auto_t *to = NULL;
    if (find_sandbox(call, live, err) < 0 ||
        snapshot_find(call, "from", SNAPSHOT_USE, &from, err) < 0 ||
        (!live && snapshot_find(call, "to", SNAPSHOT_USE, &to, err) < 0))
        return error_result(err);

    /* It is made where the later side is, and the earlier is brought there. */
    if ((live ? lifecycle_refuse_elsewhere(&call->sandbox, err)
              : snapshot_refuse_elsewhere(call, to, err)) < 0)
        return error_result(err);

    owned_fd int lock = live ? lifecycle_lock_files(&call->sandbox, err) : -1;
    owned_fd int slot = live && lock < 0 ? lock : snapshot_take_slot(call, err);
    if (slot < 0 || cluster->fetch_snapshot(call, json_get_text(from, "id"), err) < 0)
        return error_result(err);

    struct supervisor_request request =
        supervisor_request(SUPERVISOR_DIFF, live ? &call->sandbox : NULL);
    SET_NAME(request.snapshot.base, json_get_text(from, "id"));
    SET_NAME(request.snapshot.id, json_get_text(to, "id"));
    request.snapshot.room = call->client->budget;

    if (take_paths(call->arguments, &request.snapshot, err) < 0)
        return error_result(err);

    json_auto_t *found = json_object();
    mounts_diff(call, from, to, &request.snapshot, result);
    if (supervisor_fetch(call, &request, found, err) < 0)
        return error_result(err);
    add_changes(found, result);
    explain(call, from, to, result);
    return 0;
}
