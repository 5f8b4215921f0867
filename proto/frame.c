#include "proto/frame.h"

#include <arpa/inet.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "lib/text.h"

#define RAW_LEAST 128
/* Even with each byte escaped, it then stays within the limit. */
#define RAW_LIMIT (FRAME_MESSAGE_LIMIT / 6)

static _Thread_local int heeded = -1;

void frame_free(struct frame *frame)
{
    json_decref(take_ptr(frame->message));
    buffer_free(&frame->data);
}

void frame_header_encode(uint8_t bytes[FRAME_HEADER_SIZE], struct frame_header header)
{
    uint32_t size = htonl((uint32_t)header.size);
    bytes[0] = (uint8_t)header.kind;
    memcpy(bytes + 1, &size, sizeof(size));
}

void frame_add(struct buffer *into, enum frame_kind kind, const void *bytes, size_t size)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header_encode(header, (struct frame_header){ kind, size });
    buffer_add(into, header, sizeof(header));
    buffer_add(into, bytes, size);
}

int frame_header_decode(const uint8_t bytes[FRAME_HEADER_SIZE], size_t message_limit,
                        struct frame_header *header, struct error *err)
{
    if (bytes[0] != FRAME_MESSAGE && bytes[0] != FRAME_DATA && bytes[0] != FRAME_TEXT)
        return error_set(err, EPROTO, "unknown kind of frame");

    uint32_t size;
    memcpy(&size, bytes + 1, sizeof(size));
    size = ntohl(size);
    if (size > (bytes[0] == FRAME_DATA ? FRAME_DATA_LIMIT : message_limit))
        return error_set(err, EPROTO, "a frame of %u bytes is too large", size);

    *header = (struct frame_header){ .kind = bytes[0], .size = size };
    return 0;
}

int frame_message_decode(const char *bytes, size_t size, json_t **message, struct error *err)
{
    json_auto_t *parsed = NULL;
    if (json_parse(bytes, size, &parsed, err) < 0)
        return error_set(err, EPROTO, "%s", err->text);
    if (!json_is_object(parsed))
        return error_set(err, EPROTO, "a message must be a JSON object");
    *message = json_incref(parsed);
    return 0;
}

/* Undoes what frame_add_message() does. */
static int decode_with_raw_text(const char *bytes, size_t size, json_t **message, struct error *err)
{
    size_t json_size = strnlen(bytes, size);
    if (frame_message_decode(bytes, json_size, message, err) < 0)
        return error_result(err);
    if (json_size == size)
        return 0;

    const char *raw = bytes + json_size + 1, *name = json_get_text(*message, "raw");
    size_t raw_size = size - json_size - 1;
    if (raw_size > RAW_LIMIT || utf8_valid_prefix(raw, raw_size) < raw_size ||
        json_object_set_new(json_object_get(*message, "result"), name,
                            json_stringn_nocheck(raw, raw_size)) < 0)
        return error_set(err, EPROTO, "what follows a message must be a text of its result");
    return 0;
}

void frame_heed(int client)
{
    heeded = client;
}

/* Follows a send or receive that moved nothing. Returns 0 when it is worth another try. */
static int await_peer(int socket, ssize_t count, short event, int64_t deadline, struct error *err)
{
    if (count == 0 || (errno != EAGAIN && errno != EINTR))
        return error_set(err, ECONNRESET, "the connection closed");

    struct pollfd watched[] = { { socket, event }, { heeded, POLLRDHUP } };
    if (poll(watched, COUNT_OF(watched), deadline_timeout(deadline)) == 0)
        return error_set(err, ETIMEDOUT, "no answer in time");
    return watched[1].revents ? error_set(err, ECANCELED, "the client has gone") : 0;
}

static int send_all(int socket, const void *bytes, size_t size, int64_t deadline, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            send(socket, (const char *)bytes + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count > 0)
            done += (size_t)count;
        else if (await_peer(socket, count, POLLOUT, deadline, err) < 0)
            return error_result(err);
    }
    return 0;
}

static int receive_all(int socket, void *bytes, size_t size, int64_t deadline, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = recv(socket, (char *)bytes + done, size - done, MSG_DONTWAIT);
        if (count > 0)
            done += (size_t)count;
        else if (await_peer(socket, count, POLLIN, deadline, err) < 0)
            return error_result(err);
    }
    return 0;
}

static int add_message(struct buffer *into, const json_t *message, const json_t *raw,
                       struct error *err)
{
    size_t start = into->size;
    buffer_add(into, (char[FRAME_HEADER_SIZE]){ 0 }, FRAME_HEADER_SIZE);
    json_add(into, message);
    if (raw) {
        buffer_add(into, "", 1);
        buffer_add(into, json_string_value(raw), json_string_length(raw));
    }

    struct frame_header header = { FRAME_MESSAGE, into->size - start - FRAME_HEADER_SIZE };
    if (header.size > FRAME_MESSAGE_LIMIT) {
        buffer_truncate(into, start);
        return error_set(err, EFBIG, "the message is too large to send");
    }
    frame_header_encode((uint8_t *)into->data + start, header);
    return 0;
}

int frame_send_message(int socket, const json_t *message, int64_t deadline, struct error *err)
{
    owned_buffer struct buffer frame = { 0 };
    return add_message(&frame, message, NULL, err)
               ?: send_all(socket, frame.data, frame.size, deadline, err);
}

static const char *name_of_longest_text(json_t *object)
{
    const char *longest = NULL, *name;
    size_t most = RAW_LEAST;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (json_string_length(value) > most && json_string_length(value) <= RAW_LIMIT) {
            most = json_string_length(value);
            longest = name;
        }
    }
    return longest;
}

int frame_add_message(struct buffer *into, json_t *message, struct error *err)
{
    json_t *result = json_object_get(message, "result");
    const char *name = name_of_longest_text(result);
    json_auto_t *raw = json_incref(json_object_get(result, name));
    if (raw) {
        json_set_text(message, "raw", name);
        json_object_set_new(result, name, json_null()); /* which keeps its place */
    }
    return add_message(into, message, raw, err);
}

int frame_send_frames(int socket, const struct buffer *frames, int64_t deadline, struct error *err)
{
    return send_all(socket, frames->data, frames->size, deadline, err);
}

int frame_send_file(int socket, int file, off_t offset, size_t size, struct error *err)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header_encode(header, (struct frame_header){ FRAME_DATA, size });
    if (send_all(socket, header, sizeof(header), NO_DEADLINE, err) < 0)
        return error_result(err);

    for (off_t end = offset + (off_t)size; offset < end;) {
        if (TEMP_FAILURE_RETRY(sendfile(socket, file, &offset, (size_t)(end - offset))) <= 0) {
            shutdown(socket, SHUT_RDWR);
            return error_set(err, ECONNRESET, "the file shrank, or the connection closed");
        }
    }
    return 0;
}

int frame_send_data(int socket, const void *bytes, size_t size, int64_t deadline, struct error *err)
{
    size_t done = 0;
    do {
        size_t piece = MIN(size - done, FRAME_DATA_LIMIT);
        uint8_t header[FRAME_HEADER_SIZE];
        frame_header_encode(header, (struct frame_header){ FRAME_DATA, piece });
        if (send_all(socket, header, sizeof(header), deadline, err) < 0 ||
            send_all(socket, (const char *)bytes + done, piece, deadline, err) < 0)
            return error_result(err);
        done += piece;
    } while (done < size);
    return 0;
}

int frame_receive_header(int socket, struct frame_header *header, int64_t deadline,
                         struct error *err)
{
    uint8_t bytes[FRAME_HEADER_SIZE];
    if (receive_all(socket, bytes, sizeof(bytes), deadline, err) < 0)
        return error_result(err);
    return frame_header_decode(bytes, FRAME_MESSAGE_LIMIT, header, err);
}

int frame_receive_body(int socket, struct frame_header header, struct frame *frame,
                       int64_t deadline, struct error *err)
{
    json_decref(take_ptr(frame->message));
    buffer_truncate(&frame->data, 0);

    char *bytes = buffer_reserve(&frame->data, header.size);
    if (receive_all(socket, bytes, header.size, deadline, err) < 0)
        return error_result(err);
    buffer_commit(&frame->data, header.size);
    frame->kind = header.kind;
    if (header.kind != FRAME_MESSAGE)
        return 0;

    int status = decode_with_raw_text(bytes, header.size, &frame->message, err);
    buffer_free(&frame->data);
    return status;
}

int frame_receive(int socket, struct frame *frame, int64_t deadline, struct error *err)
{
    struct frame_header header;
    if (frame_receive_header(socket, &header, deadline, err) < 0)
        return error_result(err);
    return frame_receive_body(socket, header, frame, deadline, err);
}
