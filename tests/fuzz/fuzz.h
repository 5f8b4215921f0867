#pragma once

#include <assert.h>
#include <sys/socket.h>

#include "lib/json.h"

static void fuzz(const char *text, size_t size);

/* A socket that gives these bytes, and then ends. */
static inline int stream_of(const char *bytes, size_t size)
{
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    assert(write(pair[1], bytes, size) == (ssize_t)size);
    close(pair[1]);
    return pair[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Gives the target a copy that ends with NUL. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    owned_mem char *text = xzalloc(size + 1);
    memcpy(text, bytes, size);
    fuzz(text, size);
    return 0;
}
