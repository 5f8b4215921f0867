/*
 * Comparing and merging text by lines. libgit2 does the work. It is loaded at first use, because it
 * would add over a megabyte to each idle worker.
 */
#pragma once

#include "lib/buffer.h"
#include "lib/error.h"

/* Sandboxes choose the text, and these bound the time and memory that it takes. */
#define TEXT_DIFF_SIZE_LIMIT (2 * MIB)
#define TEXT_DIFF_LINE_LIMIT 100000

/* Whether it is within those limits, and has no NUL. The others take nothing else. */
bool text_is_comparable(const struct buffer *text);

/* Appends a unified diff from its first "@@" on. */
int text_add_hunks(struct buffer *into, const struct buffer *old, const struct buffer *new,
                   struct error *err);
/* Returns 1 with what both sides changed in `base`, or 0 if their changes collide. */
int text_merge(struct buffer *into, const struct buffer *base, const struct buffer *ours,
               const struct buffer *theirs, struct error *err);
