#include "lib/random.h"

#include <stdio.h>
#include <stdlib.h>

void random_hex(char *text, size_t size)
{
    arc4random_buf(text, size - 1);
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
}

void random_name(char *text, size_t size, const char *prefix)
{
    size_t used = (size_t)snprintf(text, size, "%s", prefix);
    random_hex(text + used, size - used);
}
