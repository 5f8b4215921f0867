#pragma once

#include <assert.h>

#include "lib/json.h"

static void fuzz(const char *text, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Gives the target a copy that ends with NUL. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    owned_mem char *text = xzalloc(size + 1);
    memcpy(text, bytes, size);
    fuzz(text, size);
    return 0;
}
