#include "sandbox/relay/frames.h"

int frames_take(struct evbuffer *input, struct frame *frame, struct error *err)
{
    uint8_t bytes[FRAME_HEADER_SIZE];
    struct frame_header header;
    if (evbuffer_copyout(input, bytes, sizeof(bytes)) < FRAME_HEADER_SIZE)
        return 0;
    if (frame_header_decode(bytes, RELAY_MESSAGE_LIMIT, &header, err) < 0)
        return error_result(err);
    if (evbuffer_get_length(input) < FRAME_HEADER_SIZE + header.size)
        return 0;

    frame_free(frame);
    evbuffer_drain(input, FRAME_HEADER_SIZE);
    evbuffer_remove(input, buffer_reserve(&frame->data, header.size), header.size);
    buffer_commit(&frame->data, header.size);

    if (header.kind == FRAME_MESSAGE &&
        frame_message_decode(frame->data.data, header.size, &frame->message, err) < 0)
        return error_result(err);
    return 1;
}

static void put(struct evbuffer *output, enum frame_kind kind, const void *bytes, size_t size)
{
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header_encode(header, (struct frame_header){ kind, size });
    evbuffer_add(output, header, sizeof(header));
    evbuffer_add(output, bytes, size);
}

void frames_put_message(struct evbuffer *output, const json_t *message)
{
    owned_buffer struct buffer text = { 0 };
    json_add(&text, message);
    put(output, FRAME_MESSAGE, text.data, text.size);
}
