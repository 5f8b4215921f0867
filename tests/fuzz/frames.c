/* The bytes that a guest sends. */
#include "sandbox/relay/frames.h"

#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    struct evbuffer *input = evbuffer_new();
    evbuffer_add(input, text, size);

    owned_frame struct frame frame = { 0 };
    struct error err;
    while (frames_take(input, KIB, &frame, &err) > 0)
        assert(!frame.message || json_is_object(frame.message));
    evbuffer_free(input);
}
