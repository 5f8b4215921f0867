/* Drafting a build in the image folder (proto/images.h), and discarding one. */
#pragma once

#include "lib/error.h"

/*
 * Excludes other changes, and clears away what killed commands have left. Blocks; returns a
 * descriptor whose closing releases the lock.
 */
int image_folder_lock(const char *folder, struct error *err);
/* Takes a build out of sight, for whoever next takes that lock to delete. The caller holds it. */
int image_discard_build(const char *folder, const char *build, struct error *err);

/* A build in the making. Its `rootfs` is for the caller to make. */
struct image_draft {
    char *folder; /* the image folder; both are absolute */
    char *path;
    int dir;
};

#define NO_IMAGE_DRAFT ((struct image_draft){ .dir = -1 })
/* Makes the image folder too, if need be. */
int image_draft_begin(const char *folder, struct image_draft *draft, struct error *err);
/* Deletes it, unless it has been published. */
void image_draft_free(struct image_draft *draft);
#define owned_image_draft owned_by(image_draft_free)
