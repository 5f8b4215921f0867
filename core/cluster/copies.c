#include "core/cluster/copies.h"

#include <sys/param.h>

#include "core/cluster/rpc.h"
#include "core/history/save.h"
#include "core/policy_files.h"
#include "core/sandbox/supervisor.h"
#include "core/snapshot/lifecycle.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/node.h"
#include "store/tables/node_files.h"

/* Returns 1 when the supervisor has stopped taking the bytes, and has a reply that says why. */
static int pass_export(struct node_connection *connection, int supervisor, struct error *err)
{
    owned_frame struct frame frame = { 0 };
    while (node_receive(connection, &frame, err) == 0) {
        if (frame.message && !json_object_get(frame.message, "head"))
            return node_take_outcome(&frame, NULL, err) ?: piece_send(supervisor, "", 0) < 0;

        for (size_t done = 0; done < frame.data.size; done += PIECE_LIMIT) {
            size_t size = MIN(frame.data.size - done, PIECE_LIMIT);
            if (piece_send(supervisor, frame.data.data + done, size) < 0)
                return 1;
        }
    }
    return error_result(err);
}

static int fetch_from(const json_t *source, struct call *call, const json_t *snapshot,
                      struct error *err)
{
    const char *id = json_get_text(snapshot, "id");

    /* It has been counted against the quota already. */
    struct supervisor_request request = {
        .op = SUPERVISOR_IMPORT,
        .limits.disk = SANDBOX_DISK_MAX,
        .snapshot.room = UINT64_MAX,
    };
    SET_NAME(request.snapshot.id, id);
    if (!text_equal(json_get_text(snapshot, "kind"), "move"))
        SET_NAME(request.snapshot.previous, json_get_text(snapshot, "previous"));

    const struct node_request export = { source, "export", .snapshot = id, .call = call };
    owned_node_connection struct node_connection connection;
    if (rpc_begin(&connection, &export, err) < 0)
        return error_result(err);

    struct supervisor_reply reply;
    owned_fd int supervisor = supervisor_send(&request, err);
    if (supervisor < 0 || pass_export(&connection, supervisor, err) < 0)
        return error_result(err);

    int status = supervisor_await(supervisor, call, &request, (struct sink){ 0 }, &reply, err);
    if (status == -ERROR_LAYER_MISSING) /* the supervisor's advice is for imports */
        return error_set(err, ERROR_LAYER_MISSING,
                         "it lacks the build of the image \"%s\" that the snapshot lies on; its "
                         "operator must give all nodes the same image builds",
                         json_get_text(snapshot, "image"));
    return status;
}

static int fetch(struct call *call, const json_t *snapshot, struct error *err)
{
    const char *id = json_get_text(snapshot, "id");
    json_auto_t *sources = NULL;
    if (node_files_select_sources(id, &sources, err) < 0)
        return error_result(err);

    /* Of several failures the first, which is its own node's, says most. */
    snapshots_not_found(id, err);
    for (size_t i = 0; i < json_array_size(sources); i++) {
        struct error later;
        if (fetch_from(json_array_get(sources, i), call, snapshot, i ? &later : err) == 0)
            return 0;
    }
    return error_prefix(err, "the snapshot could not be brought to the node %s", node_name());
}

int copies_bring(struct call *call, const char *snapshot, struct error *err)
{
    json_auto_t *row = NULL;

    if (snapshots_find_by_id(snapshot, &row, err) < 0)
        return error_result(err);
    if (node_holds(row))
        return 0;

    owned_fd int lock = lock_key(SNAPSHOT_LOCK_FILE, snapshot, err);
    if (lock < 0 || node_files_put(snapshot, NULL, err) < 0)
        return error_result(err);
    int status = snapshot_ask_about(SUPERVISOR_KEEP, snapshot, err);
    return status == -ERROR_LAYER_MISSING ? fetch(call, row, err) : status;
}

static int clear_layer(const json_t *files, struct error *err)
{
    const char *id = json_get_text(files, "id");
    if (!json_get_integer(files, "released") &&
        (snapshot_ask_about(SUPERVISOR_RELEASE, id, err) < 0 ||
         node_files_mark_released(id, err) < 0))
        return error_result(err);
    return snapshot_layer_is_collected(id) ? node_files_delete(id, err) : 0;
}

static int clear_sandbox(const json_t *files, struct error *err)
{
    const struct sandbox gone = { .id = json_get_text(files, "id"), .state = SANDBOX_GONE };
    struct supervisor_request request = { .op = SUPERVISOR_DESTROY };
    SET_NAME(request.sandbox, gone.id);
    SET_NAME(request.tenant, json_get_text(files, "tenant_id"));

    policy_files_publish_sandbox(&gone, err);
    history_delete(gone.id);
    return supervisor_run(NULL, &request, &(struct supervisor_reply){ 0 }, err)
               ?: node_files_delete(gone.id, err);
}

/* Whoever brings files holds their lock, so their row is read again under it. */
static int clear(const char *id, struct error *err)
{
    bool is_sandbox = sandbox_id_valid(id);
    owned_fd int lock =
        lock_key_at_once(is_sandbox ? SANDBOX_LOCK_FILE : SNAPSHOT_LOCK_FILE, id, err);
    json_auto_t *rows = NULL;
    if (lock < 0 || node_files_select_spare(id, &rows, err) < 0)
        return lock == -EAGAIN ? 0 : error_result(err);

    const json_t *files = json_array_get(rows, 0);
    if (!files)
        return 0;
    if (json_get_integer(files, "owned"))
        return node_files_delete(id, err);
    return is_sandbox ? clear_sandbox(files, err) : clear_layer(files, err);
}

int copies_clear_spare(struct error *err)
{
    json_auto_t *rows = NULL;
    if (node_files_select_spare(NULL, &rows, err) < 0)
        return error_result(err);

    size_t index;
    json_t *files;
    json_array_foreach (rows, index, files) {
        const char *id = json_get_text(files, "id");
        bool waits = json_get_integer(files, "released") && !snapshot_layer_is_collected(id);
        if (!waits && clear(id, err) < 0)
            log_warn("cannot remove this node's files of %s: %s", id, err->text);
    }
    return 0;
}
