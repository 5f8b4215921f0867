#pragma once

#include "sandbox/supervisor/snapshot/view.h"

#define PATCH_FILE_LIMIT MIB

/*
 * Appends a unified diff of two regular files, or a line that says why there is none. A node of any
 * other kind stands for no file. `diff` does the work, as a user who owns nothing.
 */
int patch_add(struct buffer *into, const char *path, const struct node *before,
              const struct node *after, struct error *err);
