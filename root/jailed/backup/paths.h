/* Where a backup's entries may go. They are untrusted. */
#pragma once

#include <archive_entry.h>

#include "lib/error.h"

/* A path such as sandboxes/<id>/upper/etc/motd, cut up. A part that it lacks is NULL. */
struct entry_path {
    char *folder, *id, *part;
    char *rest; /* in the tree that `part` is */
};

void entry_path_free(struct entry_path *path);
#define owned_entry_path owned_by(entry_path_free)

/* EINVAL for a path, type or target that no backup has. */
int path_of_entry(struct archive_entry *entry, struct entry_path *path, struct error *err);
/* Whether it is a folder, such as sandboxes/<id>, that is no entry but has entries in it. */
bool path_is_parent(const char *path);
/* Whether a backup can hold such a file outside its trees, or such a tree's top. */
bool path_is_allowed(const char *path, mode_t type, const char *target);
/* path_of_entry() for what the hard link at `link` leads to. */
int path_of_link_target(struct archive_entry *entry, const struct entry_path *link,
                        struct entry_path *target, struct error *err);
