/* The frames of lib/frame.h, on libevent's buffers. */
#pragma once

#include <event2/buffer.h>

#include "lib/frame.h"

/* A guest has nothing large to tell the relay. */
#define RELAY_MESSAGE_LIMIT (64 * KIB)

/* The bytes are untrusted. Returns 1 with `frame` replaced, or 0 while it is incomplete. */
int frames_take(struct evbuffer *input, struct frame *frame, struct error *err);
void frames_put_message(struct evbuffer *output, const json_t *message);
