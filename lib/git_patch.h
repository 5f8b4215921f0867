/* One file's part of a patch, in the form that `git apply` and GNU patch take. */
#pragma once

#include <sys/stat.h>

#include "lib/buffer.h"

struct patch_side {
    mode_t mode; /* as git has it: S_IFREG with permissions, S_IFLNK alone, or 0 for no file */
    struct buffer content;
};

void patch_side_free(struct patch_side *side);
#define owned_patch_side owned_by(patch_side_free)

/* Appends `prefix` and `path`, quoted as git does, so that no name can pose as a line of a patch.
 */
void git_patch_add_name(struct buffer *into, const char *prefix, const char *path);

/*
 * Appends the patch for `path`, which is relative, or nothing if the sides are equal. They must not
 * be a file and a link: that is a deletion and an addition. `hunks` is a unified diff of the
 * contents from its first "@@" on. With NULL the patch takes git's binary form, which is ASCII.
 */
void git_patch_add(struct buffer *into, const char *path, const struct patch_side *old,
                   const struct patch_side *new, const struct buffer *hunks);
