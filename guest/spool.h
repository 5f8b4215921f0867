/*
 * Bounded output, addressed by offset from the first byte ever written. The head stays in memory.
 * What follows goes round a nameless file, so the newest `ring_size` bytes are kept as well.
 * A spool does no locking.
 */
#pragma once

#include <stdint.h>

#include "lib/buffer.h"

#define SPOOL_HEAD_SIZE (32 * KIB)
/* Of the name that the file has for a moment. */
#define SPOOL_PREFIX ".hutch-spool-"

struct spool {
    struct buffer head;
    int ring;
    int64_t ring_size;
    int64_t kept_from; /* where the ring's bytes begin; those between head and here are dropped */
    int64_t size;      /* all that was ever written */
};

/* The ring is made in `folder`, which ends with a slash, when first needed. */
void spool_set_folder(const char *folder);

struct spool spool_new(size_t ring_size);
void spool_free(struct spool *spool);

/* Never fails: what a full disk cannot take counts as dropped. */
void spool_write(struct spool *spool, const char *bytes, size_t size);
/* Keeps only the newest `ring_size` bytes after the head from now on; none, if that is very few. */
void spool_shrink(struct spool *spool, size_t ring_size);

/* The first offset at or after `offset` that is still kept. */
int64_t spool_skip_dropped(const struct spool *spool, int64_t offset);
/* Appends up to `limit` bytes from a kept offset, stopping at a gap. */
void spool_read(const struct spool *spool, int64_t offset, size_t limit, struct buffer *into);
/* How many bytes are kept. */
int64_t spool_kept(const struct spool *spool);
/* The most disk that the ring's file takes now, in whole blocks. */
int64_t spool_on_disk(const struct spool *spool);
