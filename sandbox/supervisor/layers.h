/*
 * A sandbox's files. SANDBOXES_DIR/<id> holds `upper` and `work`, the overlay's folders, and
 * `image`, a link whose text is the id of the image build beneath them. Only root can enter.
 */
#pragma once

#include "sandbox/supervisor/ids.h"

/* Waits for the sole right to change the sandbox, which lasts until the descriptor is closed. */
int layers_lock(const char *sandbox, struct error *err);

/* All or nothing, and durable. Does nothing when the sandbox has its files already. */
int layers_create(const char *images, const char *sandbox, const char *image, struct error *err);

/*
 * Mounts the sandbox's overlay at `target`, using the current folder for the mounts beneath it.
 * A `throwaway` overlay never syncs.
 */
int layers_mount(const char *images, const char *sandbox, int user_namespace,
                 const struct id_range *range, const char *target, bool throwaway,
                 struct error *err);

/* Moves the files of a stopped sandbox to the trash, which takes no time at any size. */
int layers_discard(const char *sandbox, struct error *err);
/* Removes one sandbox's files and quota from the trash, or with NULL all that is there. */
void layers_empty_trash(const char *sandbox);
