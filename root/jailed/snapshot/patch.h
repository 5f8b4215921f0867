#pragma once

#include "proto/supervisor.h"
#include "root/jailed/layer/view.h"

#define PATCH_FILE_LIMIT MIB

/* Regular files and links. */
bool patch_can_show(const struct dentry *dentry);

/*
 * Appends a patch in git's form; or a line that says why there is none, and then returns 1. The
 * dentries are of one kind, or one is nothing. `diff` does the work, without capabilities, so the
 * job needs JAIL_PROGRAMS.
 */
int patch_add(struct buffer *into, enum patch_form form, const char *path,
              const struct dentry *before, const struct dentry *after, struct error *err);
