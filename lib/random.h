#pragma once

#include <stddef.h>

/* Fills `text` with `size - 1` unguessable hexadecimal digits and a NUL. */
void random_hex(char *text, size_t size);
/* The same after a prefix. */
void random_name(char *text, size_t size, const char *prefix);
