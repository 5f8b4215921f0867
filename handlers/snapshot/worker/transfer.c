/* Exports and imports pass through as they come, and are never spooled. */
#include "fcgi/http.h"
#include "handlers/sandbox/worker/supervisor.h"
#include "handlers/snapshot/worker/access.h"
#include "handlers/snapshot/worker/keeping.h"

worker_handler snapshot_export, snapshot_import;

struct download {
    struct call *call;
    const char *id;
};

static int pass_on(void *context, const void *bytes, size_t size, struct error *err)
{
    const struct download *download = context;
    struct http *http = download->call->client->http;
    if (!http->started) {
        http_header(http, "Content-Disposition", "attachment; filename=%s.tar.gz", download->id);
        http_start(http, 200, "application/gzip");
    }
    return call_check(download->call, err) ?: http_write(http, bytes, size, err);
}

int snapshot_export(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    json_auto_t *row = NULL;
    owned_fd int turn = snapshot_take_turn(call, err);
    if (turn < 0 || snapshot_find(call, "snapshot", SNAPSHOT_USE, &row, err) < 0)
        return error_result(err);

    struct download download = { call, json_get_text(row, "id") };
    struct supervisor_request request = { .op = SUPERVISOR_EXPORT };
    SET_NAME(request.snapshot.id, download.id);

    struct supervisor_reply reply;
    owned_fd int supervisor = supervisor_send(&request, err);
    if (supervisor < 0)
        return supervisor;
    return supervisor_await(supervisor, call, &request, (struct sink){ pass_on, &download }, &reply,
                            err);
}

static int upload(struct call *call, const struct supervisor_request *request,
                  struct supervisor_reply *reply, struct error *err)
{
    owned_fd int supervisor = supervisor_send(request, err);
    if (supervisor < 0)
        return supervisor;

    /* A supervisor that stops taking the bytes has a reply that says why. */
    owned_mem char *piece = xrealloc(NULL, PIECE_LIMIT);
    for (ssize_t size = 1; size > 0;) {
        size = http_read(call->client->http, piece, PIECE_LIMIT, err);
        if (size < 0 || call_check(call, err) < 0)
            return error_result(err);
        if (piece_send(supervisor, piece, (size_t)size) < 0)
            break;
    }
    return supervisor_await(supervisor, call, request, (struct sink){ 0 }, reply, err);
}

int snapshot_import(struct call *call, json_t *result, struct error *err)
{
    struct new_snapshot snapshot = {
        .tenant_id = call->caller->tenant_id,
        .owner = call->caller->user_id,
        .kind = "import",
        .name = json_get_text(call->arguments, "name"),
    };
    struct supervisor_request request = {
        .op = SUPERVISOR_IMPORT,
        .limits.disk = (uint64_t)json_get_integer(call->arguments, "disk"),
    };
    SET_NAME(request.image, json_get_text(call->arguments, "image"));

    owned_fd int turn = snapshot_take_turn(call, err);
    if (turn < 0 || snapshot_make(call, &snapshot, &request, upload, err) < 0)
        return error_result(err);
    return snapshot_describe_by_id(snapshot.id, result, err);
}
