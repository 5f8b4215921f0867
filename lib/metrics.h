/* Prometheus's text format. */
#pragma once

#include "lib/json.h"

struct family {
    const char *name, *type, *help;
    json_t *samples; /* numbers, by what follows the name: a suffix and labels */
};

void family_add(struct family *family, double amount, const char *format, ...) printf_like(3, 4);
void family_print(const struct family *family, struct buffer *into);
