#include "handlers/snapshot/worker/mounts.h"

#include "core/sandbox/attachments.h"
#include "core/snapshot/access.h"
#include "lib/text.h"

static bool lists(const json_t *paths, const json_t *path)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        if (json_equal(json_array_get(paths, i), path))
            return true;
    }
    return false;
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

static void add_one_sided(const json_t *side, const json_t *other, struct buffer *lines)
{
    size_t index;
    json_t *path;
    json_array_foreach (json_object_get(side, "copiedMounts"), index, path) {
        if (lists(json_object_get(other, "excludedMounts"), path))
            buffer_printf(lines, "%s\n", json_text(path));
    }
}

void mounts_leave_out(const struct call *call, const json_t *from, const json_t *to,
                      struct snapshot_request *request)
{
    json_auto_t *earlier = describe_side(call, from);
    json_auto_t *later = describe_side(call, to);
    owned_buffer struct buffer lines = { 0 };
    add_one_sided(earlier, later, &lines);
    add_one_sided(later, earlier, &lines);
    snprintf(request->left_out, sizeof(request->left_out), "%s", buffer_text(&lines));
}
