#include "lib/random.h"

#include <stdlib.h>

void random_hex(char *text, size_t size)
{
    arc4random_buf(text, size - 1);
    for (size_t i = 0; i < size - 1; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
}
