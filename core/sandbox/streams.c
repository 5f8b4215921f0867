#include "core/sandbox/streams.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/call/audit.h"
#include "core/sandbox/guest.h"
#include "lib/codec.h"

#define UPLOAD_PIECE (128 * KIB)
/* How long either side of a transfer may stand still. */
#define STALL_SECONDS 300

int stream_upload(struct call *call, json_t *result, struct error *err)
{
    if (guest_save_first(call, err) < 0 ||
        guest_send(call, call->operation, call->arguments, err) < 0)
        return error_result(err);

    /* A guest that stops taking the bytes has an answer that says why. */
    owned_mem char *piece = xrealloc(NULL, UPLOAD_PIECE);
    for (ssize_t size = 1; size > 0;) {
        size = call_read(call, piece, UPLOAD_PIECE, err);
        if (size < 0)
            return error_result(err);
        if (frame_send_data(call->guest, piece, (size_t)size, deadline_in(STALL_SECONDS), err) < 0)
            break;
    }

    owned_frame struct frame reply = { 0 };
    if (guest_receive(call, &reply, deadline_in(STALL_SECONDS), err) < 0)
        return error_result(err);
    return guest_take_result(call->operation, &reply, result, err);
}

/* clang-format off */
static const struct field head_fields[] = {
    { .name = "name", .required = true, .most = 1024 },
    { .name = "length", .type = FIELD_INTEGER },
    { .name = "start", .type = FIELD_INTEGER },
    { .name = "total", .type = FIELD_INTEGER }, /* for a range alone */
    { .name = "mode", .type = FIELD_MODE },
    { .name = "version", .type = FIELD_NAME },
    { 0 },
};
/* clang-format on */

static bool is_sound(const json_t *head)
{
    int64_t start = json_get_integer(head, "start"), length = json_get_integer(head, "length"),
            total = json_get_integer(head, "total");
    if (result_check(head_fields, head, &(struct error){ 0 }) < 0 || start < 0 || length < 0)
        return false;
    return !json_object_get(head, "total") ||
           (length > 0 && start < total && length <= total - start);
}

static void begin_download(struct client *client, const json_t *head)
{
    const struct content file = {
        .name = json_get_text(head, "name"),
        .mode = json_get_text(head, "mode"),
        .version = json_get_text(head, "version"),
        .has_length = json_object_get(head, "length"),
        .length = json_get_integer(head, "length"),
        .start = json_get_integer(head, "start"),
        .total = json_get_integer(head, "total"),
    };
    client->ops->begin(client, &file);
}

/* One frame's bytes, which go from the guest to the client without being copied. */
static int pass_data(struct call *call, const int pipe[2], size_t size, struct error *err)
{
    for (int64_t deadline = deadline_in(STALL_SECONDS); size > 0;) {
        if (call_wait(call, call->guest, deadline, err) < 0)
            return error_result(err);
        ssize_t count = splice(call->guest, NULL, pipe[1], NULL, MIN(size, CLIENT_SPLICE_LIMIT),
                               SPLICE_F_NONBLOCK);
        if (count <= 0)
            return error_set(err, ECONNRESET, "the sandbox broke the download off");
        if (call->client->ops->splice(call->client, pipe[0], (size_t)count, err) < 0)
            return error_result(err);
        size -= (size_t)count;
    }
    return 0;
}

/* Up to the first frame that is not data. */
static int pass_body(struct call *call, const int pipe[2], struct frame *last, struct error *err)
{
    for (struct frame_header header;;) {
        int64_t deadline = deadline_in(STALL_SECONDS);
        if (call_wait(call, call->guest, deadline, err) < 0 ||
            frame_receive_header(call->guest, &header, deadline, err) < 0)
            return error_result(err);
        /* A guest sends no empty data, and no client would slow a flood of it. */
        if (header.kind != FRAME_DATA || header.size == 0)
            return frame_receive_body(call->guest, header, last, deadline, err);
        if (pass_data(call, pipe, header.size, err) < 0)
            return error_result(err);
    }
}

int stream_download(struct call *call, json_t *result, struct error *err)
{
    owned_frame struct frame frame = { 0 };
    if (guest_send(call, call->operation, call->arguments, err) < 0 ||
        guest_receive(call, &frame, deadline_in(STALL_SECONDS), err) < 0)
        return error_result(err);

    const json_t *head = json_object_get(frame.message, "head");
    if (!head)
        return guest_take_result(call->operation, &frame, result, err);
    if (!is_sound(head))
        return error_set(err, EPROTO,
                         "the sandbox sent a bad answer: the download's head is wrong");

    int pipe[2];
    if (pipe2(pipe, O_CLOEXEC) < 0)
        return error_set(err, EAGAIN, "too many calls are running at once; try again shortly");
    begin_download(call->client, head);
    int status = pass_body(call, pipe, &frame, err);
    close(pipe[0]);
    close(pipe[1]);
    return status ?: guest_take_result(call->operation, &frame, result, err);
}

json_t *stream_pass(const struct call *call, const json_t *result)
{
    return json_sprintf("%s/%s/%s/%jd", call->sandbox.id, json_get_text(result, "ticket"),
                        call->caller->key_id, (intmax_t)call->caller->expires);
}

/* Only the relay sees what goes in, so it finishes this entry (relay/stdin_audit.h). */
static void add_input_entry(const struct call *call, struct buffer *path)
{
    json_auto_t *entry = audit_new_entry(call, "shell_stdin");
    owned_buffer struct buffer text = { 0 };
    json_add(&text, entry);
    buffer_add_text(path, "/");
    base64url_add(path, text.data, text.size);
}

/* The relay carries the socket, and redeems the guest's ticket for it. */
int stream_socket(struct call *call, json_t *result, struct error *err)
{

    if (guest_forward(call, result, err) < 0)
        return error_result(err);

    json_auto_t *pass = stream_pass(call, result);
    owned_buffer struct buffer path = { 0 };
    buffer_add_text(&path, json_text(pass));
    if (call->operation->audits_input)
        add_input_entry(call, &path);

    call->client->ops->hand_over(call->client, path.data);
    return 0;
}
