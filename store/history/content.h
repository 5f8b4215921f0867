/* Puts content into a store: in compressed chunks, each of which is kept once. */
#pragma once

#include <nettle/sha2.h>

#include "store/history/history.h"

struct content_writer {
    struct history *history;
    struct sha256_ctx whole;
    struct buffer chunk, chunk_ids;
    uint64_t size, stored; /* the bytes that came, and those by which the store grew */
    const struct saved_version *earlier;
    bool appends; /* the content starts with all of `earlier`, and goes on */
    bool is_cut;  /* set by the caller, who had no room for the rest */
};

/* `earlier` is borrowed. A failure of the store shows at the next commit. */
struct content_writer content_begin(struct history *history, const struct saved_version *earlier);
void content_add(struct content_writer *writer, const void *bytes, size_t size);
/* Sets the version's size and hash. Without this, retention removes what was added. */
void content_finish(struct content_writer *writer, struct saved_version *version);
void content_writer_free(struct content_writer *writer);
#define owned_content owned_by(content_writer_free)
