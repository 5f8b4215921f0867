/* The records and versions that a guest sends in a save. */
#include "proto/history.h"

#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    const struct buffer bytes = { (char *)text, size };
    owned_buffer struct buffer again = { 0 };
    struct history_record record;
    struct error err;

    size_t offset = 0;
    while (history_record_next(&bytes, &offset, &record, &err) > 0) {
        owned_mem char *path = xformat("/%s/", record.path);
        assert(strlen(record.path) <= HISTORY_PATH_LIMIT);
        assert(!*record.path ||
               !(strstr(path, "//") || strstr(path, "/./") || strstr(path, "/../")));
        history_record_add(&again, &record);
    }
    assert(again.size == offset && memcmp(buffer_text(&again), text, offset) == 0);
    history_version_decode(&bytes, &record.now, &err);
}
