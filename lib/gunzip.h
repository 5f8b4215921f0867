/* libarchive does not check gzip's checksum. zlib does, and lets other bytes through as they are.
 */
#pragma once

#include <archive.h>
#include <stdbool.h>

/* Opens `in` on `input`, which it takes. One at a time, and for tar formats. */
int gunzip_open(struct archive *in, int input);
/* Whether that input was not compressed by gzip. */
bool gunzip_is_plain(void);
