/* The mounts at and beneath the workspace. Safe from any thread. */
#pragma once

#include "guest/journal/path_set.h"

/* What the journal's paths are relative to. */
#define JOURNAL_TOP "/workspace"

enum mount_kind {
    MOUNT_OWN, /* the sandbox's own files */
    MOUNT_HOST,
    MOUNT_READ_ONLY, /* with no writable mount beneath it */
};

/* Call it again when folders may have moved, since mounts move with them. */
void mounts_load(void);
enum mount_kind mounts_kind(const char *path);
/* Whether the workspace holds any mount, and whether it holds a writable one of the host's. */
bool mounts_any(void);
bool mounts_any_of_host(void);
/* Adds each of the latter to `set`. */
void mounts_mark_hosts(struct path_set *set, unsigned marks);
