#include "core/sandbox/supervisor.h"

#include <math.h>

#include "core/attachments.h"
#include "core/sandbox/runtime.h"
#include "lib/io.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "proto/cgroup_notes.h"
#include "proto/errors.h"
#include "proto/settings.h"

#define SUPERVISOR_SECONDS 150
#define TICK_MS 250
#define ANSWER_LIMIT (128 * MIB)

static int report_no_answer(struct error *err)
{
    return error_set(err, ERROR_UNAVAILABLE, "the supervisor did not answer; try again shortly");
}

int supervisor_send(const struct supervisor_request *request, struct error *err)
{
    owned_fd int supervisor = socket_dial(SUPERVISOR_SOCKET, SOCK_SEQPACKET, err);
    if (supervisor < 0 || send(supervisor, request, sizeof(*request), MSG_NOSIGNAL) < 0)
        return report_no_answer(err);
    return take_fd(&supervisor);
}

static bool concerns_caller(enum supervisor_op op, int code)
{
    if (code == EBUSY) /* a limit below what is in use, or processes that do not freeze */
        return op == SUPERVISOR_ADJUST || op >= SUPERVISOR_PAUSE;
    if (code == EINVAL)
        return op == SUPERVISOR_IMPORT;
    return code == ERROR_LAYER_MISSING || code == ERROR_LIMIT_REACHED ||
           code == ERROR_QUOTA_EXCEEDED || code == EFBIG;
}

static int take_reply(enum supervisor_op op, const struct supervisor_reply *reply,
                      struct error *err)
{
    *err = reply->error;
    if (err->code == ERROR_NO_ROOM)
        return error_set(err, ENOSPC, "%s", err->text);
    if (err->code == ENOSPC)
        return error_prefix(err, "the server's disk is full; its operator must make room");
    if (err->code == 0 || concerns_caller(op, err->code))
        return -err->code;
    return error_internal(err, op < SUPERVISOR_SNAPSHOT ? "the sandbox could not be set up"
                                                        : "the work on the snapshot failed");
}

static bool await_message(int supervisor, struct call *call)
{
    if (!call)
        return wait_for(supervisor, POLLIN, deadline_in(SUPERVISOR_SECONDS));

    struct client *client = call->client;
    while (!wait_for(supervisor, POLLIN, client->tick ? clock_ms() + TICK_MS : NO_DEADLINE)) {
        if (client->tick)
            client->tick(client, &(struct error){ 0 });
    }
    return true;
}

int supervisor_await(int supervisor, struct call *call, const struct supervisor_request *request,
                     struct sink sink, struct supervisor_reply *reply, struct error *err)
{
    owned_mem struct piece *piece = xrealloc(NULL, sizeof(*piece));

    for (ssize_t size;
         await_message(supervisor, call) && (size = piece_receive(supervisor, piece)) >= 0;) {
        if (piece->kind == MESSAGE_REPLY) {
            memcpy(reply, piece, sizeof(*reply));
            return take_reply(request->op, reply, err);
        }
        if (sink.take && sink.take(sink.context, piece->bytes, (size_t)size, err) < 0)
            return error_result(err);
    }
    return report_no_answer(err);
}

/* A diff comes from a job that has read the sandbox's files, and so is not trusted to end. */
static int gather(void *context, const void *bytes, size_t size, struct error *err)
{
    struct buffer *into = context;
    if (into->size > ANSWER_LIMIT)
        return error_set(err, EIO, "the supervisor's answer is too long");
    buffer_add(into, bytes, size);
    return 0;
}

/* Every request can be repeated, so a supervisor that dies under one costs only a retry. */
static int run(struct call *call, const struct supervisor_request *request, struct buffer *stream,
               struct supervisor_reply *reply, struct error *err)
{
    int status = -ERROR_UNAVAILABLE;
    for (int attempt = 0; attempt < 2 && status == -ERROR_UNAVAILABLE; attempt++) {
        buffer_truncate(stream, 0);
        owned_fd int supervisor = supervisor_send(request, err);
        status = supervisor < 0 ? supervisor
                                : supervisor_await(supervisor, call, request,
                                                   (struct sink){ gather, stream }, reply, err);
    }
    return status;
}

int supervisor_run(struct call *call, const struct supervisor_request *request,
                   struct supervisor_reply *reply, struct error *err)
{
    owned_buffer struct buffer unused = { 0 };
    return run(call, request, &unused, reply, err);
}

int supervisor_fetch(struct call *call, const struct supervisor_request *request, json_t *result,
                     struct error *err)
{
    owned_buffer struct buffer text = { 0 };
    if (run(call, request, &text, &(struct supervisor_reply){ 0 }, err) < 0)
        return error_result(err);

    /* Not json_parse(): a large state folder has more entries than a request may. */
    json_auto_t *answer = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (!answer)
        return error_set(err, EIO, "the supervisor sent a bad answer");
    return json_object_update(result, answer);
}

static struct hardening hardening_of(const struct sandbox_settings *chosen)
{
    struct hardening hardening = {
        .flags = (chosen->read_only_root ? HARDEN_READ_ONLY_ROOT : 0) |
                 (chosen->noexec ? HARDEN_NOEXEC : 0) |
                 (chosen->drop_capabilities ? HARDEN_NO_CAPABILITIES : 0),
    };

    owned_buffer struct buffer lines = { 0 };
    size_t index;
    json_t *path;
    json_array_foreach (chosen->protect, index, path)
        buffer_printf(&lines, "%s\n", json_text(path));
    snprintf(hardening.protect, sizeof(hardening.protect), "%s", buffer_text(&lines));
    return hardening;
}

static uint32_t millicpus_of(double cpus)
{
    return (uint32_t)lround(cpus * 1000);
}

struct supervisor_request supervisor_request(enum supervisor_op op, const struct sandbox *sandbox)
{
    if (!sandbox)
        return (struct supervisor_request){ .op = op };

    owned_tenant_settings struct tenant_settings tenant = sandbox_tenant_settings(sandbox);
    const struct amounts quota = amounts_of(tenant.quota);
    const struct sandbox_settings *chosen = &sandbox->settings;
    struct supervisor_request request = {
        .op = op,
        .runtime = runtime_of(chosen),
        .owner = text_hash(sandbox->owner),
        .limits = {
            .memory = (uint64_t)chosen->memory,
            .shm = (uint64_t)chosen->shm_size,
            .disk = (uint64_t)chosen->disk,
            .millicpus = millicpus_of(chosen->cpus),
            .pids = (uint32_t)chosen->pids,
        },
        .tenant_limits = { isinf(quota.memory) ? 0 : (uint64_t)quota.memory, isinf(quota.cpus) ? 0 : millicpus_of(quota.cpus) },
        .hardening = hardening_of(chosen),
        .attachments = attachments_for_supervisor(sandbox),
    };
    SET_NAME(request.sandbox, sandbox->id);
    SET_NAME(request.tenant, sandbox->tenant_id);
    if (op == SUPERVISOR_CREATE) {
        SET_NAME(request.image, chosen->image);
        SET_NAME(request.snapshot.base, chosen->snapshot);
    }
    return request;
}

int supervisor_ask(enum supervisor_op op, const struct sandbox *sandbox, struct error *err)
{
    const struct supervisor_request request = supervisor_request(op, sandbox);
    return supervisor_run(NULL, &request, &(struct supervisor_reply){ 0 }, err);
}

int64_t supervisor_measure(const struct sandbox *sandbox, struct error *err)
{
    const struct supervisor_request request = supervisor_request(SUPERVISOR_MEASURE, sandbox);
    struct supervisor_reply reply = { 0 };
    return supervisor_run(NULL, &request, &reply, err) ?: (int64_t)reply.disk;
}

struct cgroup_usage supervisor_usage(const struct sandbox *sandbox)
{
    owned_mem char *subtree = xformat("%s/%s", sandbox->tenant_id, sandbox->id);
    return cgroup_usage(&settings.cgroups, subtree);
}

const char *supervisor_stop_cause(const struct sandbox *sandbox)
{
    owned_mem char *subtree = xformat("%s/%s", sandbox->tenant_id, sandbox->id);
    owned_mem char *work = cgroup_path(&settings.cgroups, CONTROLLER_MEMORY, subtree, "work");
    return shared_limit_text(cgroup_notes_load(work).stopped_by);
}
