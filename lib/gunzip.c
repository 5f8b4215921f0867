#include "lib/gunzip.h"

#include <zlib.h>

#include "lib/memory.h"

static gzFile file;

static ssize_t read_gunzipped(struct archive *in, void *unused, const void **bytes)
{
    (void)unused;
    static char block[64 * KIB];
    int size = gzread(file, block, sizeof(block)), cause;
    gzerror(file, &cause);
    *bytes = block;
    if (cause == Z_OK)
        return size;
    archive_set_error(in, EILSEQ, "it is damaged or cut short");
    return ARCHIVE_FATAL;
}

static int close_gunzipped(struct archive *in, void *unused)
{
    (void)in;
    (void)unused;
    gzclose(take_ptr(file));
    return ARCHIVE_OK;
}

int gunzip_open(struct archive *in, int input)
{
    file = gzdopen(input, "r");
    /* So that it reads on to the end, where the checksum is. */
    archive_read_set_options(in, "read_concatenated_archives");
    return archive_read_open(in, NULL, NULL, read_gunzipped, close_gunzipped);
}

bool gunzip_is_plain(void)
{
    return gzdirect(file);
}
