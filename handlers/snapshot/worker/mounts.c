#include "handlers/snapshot/worker/mounts.h"

#include <sys/param.h>

#include "core/attachments.h"
#include "core/auth/sandbox_access.h"
#include "core/history/stores.h"
#include "core/snapshot/access.h"
#include "handlers/history/worker/checkpoint.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/node.h"
#include "store/history/retention.h"

static bool lists(const json_t *paths, const json_t *path)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        if (json_equal(json_array_get(paths, i), path))
            return true;
    }
    return false;
}

/* Those of `paths` that are among `others`, or with `among` false those that are not. */
static json_t *filter(const json_t *paths, const json_t *others, bool among)
{
    json_t *chosen = json_array(), *path;
    size_t index;
    json_array_foreach (paths, index, path) {
        if (lists(others, path) == among)
            json_array_append(chosen, path);
    }
    return chosen;
}

bool mounts_are_pinned(const struct call *call, const char *id)
{
    const struct sandbox *sandbox = &call->sandbox;
    return sandbox->settings.history && node_holds(sandbox->row) &&
           sandbox_check_access(sandbox, call->caller, TARGET_GUEST, true, &(struct error){ 0 }) ==
               0 &&
           history_is_pinned(history_store_of(sandbox).text, id);
}

/* `other` may be NULL. */
static json_t *find_covered(const struct call *call, const char *id, const char *other)
{
    json_t *mounts = attachments_mount_points(&call->sandbox, MOUNTS_IN_HISTORY);
    if (json_array_size(mounts) > 0 &&
        (!mounts_are_pinned(call, id) || (other && !mounts_are_pinned(call, other))))
        json_array_clear(mounts);
    return mounts;
}

static void explain_uncovered(const struct call *call, const json_t *mounts, const char *outcome,
                              json_t *result)
{
    json_auto_t *eligible = attachments_mount_points(&call->sandbox, MOUNTS_IN_HISTORY);
    json_auto_t *missed = filter(mounts, eligible, true);
    const json_t *example = json_array_get(missed, 0) ?: json_array_get(mounts, 0);
    const char *why =
        json_array_size(missed) == 0     ? "history covers only writable ones in /workspace"
        : call->sandbox.settings.history ? "the sandbox's history has no checkpoint for this "
                                           "snapshot, as when other folders were mounted then"
                                         : "the sandbox has \"history\" off";
    if (example)
        json_add_message(result, "Folders that are mounted from the host, such as %s, %s: %s.",
                         json_text(example), outcome, why);
}

static json_t *find_uncovered(const struct call *call, const json_t *covered)
{
    json_auto_t *all = attachments_mount_points(&call->sandbox, MOUNTS_ALL);
    return filter(all, covered, false);
}

void mounts_explain_snapshot(const struct call *call, json_t *result)
{
    if (json_array_size(json_object_get(result, "excludedMounts")) > 0)
        json_add_message(result, "The snapshot has no copy of the folders in excludedMounts.");

    json_auto_t *covered = find_covered(call, json_get_text(result, "id"), NULL);
    json_auto_t *uncovered = find_uncovered(call, covered);
    explain_uncovered(call, uncovered, "will not be restored", result);
}

/* Of a snapshot, or without one of the call's sandbox. */
static json_t *describe_side(const struct call *call, const json_t *row)
{
    json_t *side = json_object();
    if (row)
        snapshot_describe(row, side);
    else
        json_object_set_new(side, "excludedMounts",
                            attachments_mount_points(&call->sandbox, MOUNTS_ALL));
    return side;
}

/* The mounts that `side` has a copy of, and `other` lacks. */
static json_t *find_one_sided(const json_t *side, const json_t *other)
{
    return filter(json_object_get(side, "copiedMounts"), json_object_get(other, "excludedMounts"),
                  true);
}

static void leave_out(const json_t *paths, struct snapshot_request *request)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        size_t size = strlen(request->left_out);
        snprintf(request->left_out + size, sizeof(request->left_out) - size, "%s\n",
                 json_text(json_array_get(paths, i)));
    }
}

/* The parts of the mounts that the request asks about. */
static json_t *narrow(const json_t *mounts, const struct snapshot_request *request)
{
    json_t *paths = json_array(), *mount;
    size_t index;
    json_array_foreach (mounts, index, mount) {
        if (!request->scopes[0])
            json_array_append(paths, mount);
        for (const char *scope = request->scopes; *scope; scope += strlen(scope) + 1) {
            if (pathname_within(scope, json_text(mount)))
                json_array_append_new(paths, json_string(scope));
            else if (pathname_within(json_text(mount), scope))
                json_array_append(paths, mount);
        }
    }
    return paths;
}

/* The rest of the diff gets the room that is left, but never none. */
static int add_changes(struct call *call, const json_t *mounts, struct snapshot_request *request,
                       json_t *result, struct error *err)
{
    json_auto_t *paths = narrow(mounts, request);
    if (json_array_size(paths) == 0)
        return 0;
    if (checkpoint_diff(call, request->base, request->id[0] ? request->id : NULL, paths,
                        request->patch, result, err) < 0)
        return error_result(err);

    size_t used = json_dumpb(result, NULL, 0, JSON_COMPACT);
    request->room -= MIN(used, request->room - request->room / 16);
    return 0;
}

void mounts_diff(struct call *call, const json_t *from, const json_t *to,
                 struct snapshot_request *request, json_t *result)
{
    json_auto_t *earlier = describe_side(call, from);
    json_auto_t *later = describe_side(call, to);
    json_auto_t *only_earlier = find_one_sided(earlier, later);
    json_auto_t *mounts = find_one_sided(later, earlier);
    leave_out(only_earlier, request);
    leave_out(mounts, request);
    json_array_extend(mounts, json_object_get(later, "excludedMounts"));

    struct error err;
    json_auto_t *pinned = find_covered(call, request->base, json_get_text(to, "id"));
    json_auto_t *covered = filter(mounts, pinned, true);
    json_auto_t *uncovered = filter(mounts, pinned, false);
    explain_uncovered(call, uncovered, "are not compared", result);
    if (add_changes(call, covered, request, result, &err) < 0) {
        json_add_message(result, "%s is not compared: %s.", json_text(json_array_get(covered, 0)),
                         err.text);
        json_array_extend(uncovered, covered);
    }
    if (json_array_size(uncovered) > 0)
        json_object_set(result, "excludedMounts", uncovered);
}

int mounts_restore(struct call *call, const char *id, json_t *result, struct error *err)
{
    json_auto_t *covered = find_covered(call, id, NULL);
    json_auto_t *uncovered = find_uncovered(call, covered);
    explain_uncovered(call, uncovered, "are as they were", result);
    if (json_array_size(covered) > 0 && checkpoint_restore(call, id, covered, result, err) < 0)
        return error_prefix(
            err, "the sandbox's own files are restored and the old ones saved as %s, but not %s",
            json_get_text(result, "previousSnapshot"), json_text(json_array_get(covered, 0)));
    return 0;
}
