/*
 * A chain of layers, read as the overlay shows it: whiteouts hide, opaque folders cover, and
 * renamed folders lead to their old place. Unlike a mount it tells which layers a folder comes
 * from, so that a walk can pass over the whole image.
 *
 * The trees are untrusted and must stand still. No link is followed.
 */
#pragma once

#include "lib/io.h"
#include "lib/json.h"
#include "proto/layer.h"
#include "root/fs/jail_serve.h"

/* What one path leads to. A zeroed one is nothing. */
struct dentry {
    struct stat info;
    int layer;                  /* the topmost that has it */
    int parent;                 /* its folder in that layer, which the parent's dentry owns */
    const char *name;           /* borrowed */
    const struct dentry *above; /* the folder that it was found in, if it is of a view */

    /* For a folder: what each layer adds to it, or -1. */
    int folders[CHAIN_LIMIT];
    int count;
};

void dentry_free(struct dentry *dentry);
#define owned_dentry owned_by(dentry_free)

static inline bool dentry_exists(const struct dentry *dentry)
{
    return dentry->info.st_mode != 0;
}

/* Puts the job's folders of this name beneath those that `root` has. It starts as a zeroed one. */
int view_add(struct dentry *root, const struct jail *jail, const char *name, struct error *err);
/* Leaves `child` as nothing when `folder` has no such name or is no folder, and for a draft. */
int view_find(const struct dentry *root, const struct dentry *folder, const char *name,
              struct dentry *child, struct error *err);

/* For a folder or a regular file. */
int dentry_open(const struct dentry *dentry, struct error *err);
/* For a regular file that is open as `fd`: another descriptor, which leads past any stubs. */
int dentry_open_contents(const struct dentry *file, int fd, struct error *err);
/* True also if it is a regular file that cannot be opened. */
bool dentry_is_stub(const struct dentry *file);
