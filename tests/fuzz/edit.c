/* A search, a NUL, and a file. */
#include "handlers/file/guest/edit.h"

#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    size_t search_size = strlen(text);
    if (search_size == 0 || search_size == size)
        return;

    owned_buffer struct buffer file = { 0 };
    owned_buffer struct buffer edited = { 0 };
    buffer_add(&file, text + search_size + 1, size - search_size - 1);

    struct error err;
    int count =
        edit_apply(&file, &(struct edit){ text, text, search_size, size % 2 }, &edited, &err);
    if (count > 0 && !strchr(text, '\n'))
        assert(edited.size == file.size && memcmp(edited.data, file.data, file.size) == 0);
}
