/* TRASH_DIR, where the folders of sandboxes and layers are drafted, and go to be removed. */
#pragma once

#include "lib/error.h"

/* Waits for the sole right to change a sandbox or a layer. Closing the descriptor ends it. */
int layers_lock(const char *id, struct error *err);

/* Moves a stopped sandbox's folder, or a layer's, to the trash. That takes no time at any size. */
int layers_discard(const char *folder, struct error *err);
/* Things are drafted in the trash too, under their lock, so a crash leaves nothing to recognise. */
int layers_remove_draft(const char *id, struct error *err);
/* With `wait`, it also waits for others who are removing what was discarded. */
void layers_empty_trash(bool wait);
