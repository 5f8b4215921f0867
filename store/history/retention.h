/* What a history keeps. Each of these takes the store's lock for writing, so it may wait. */
#pragma once

#include <stdint.h>

#include "lib/error.h"

/*
 * Makes `snapshot` a second id of the newest checkpoint, which is then never thinned away, and
 * whose contents are the last to go. Both do nothing if the sandbox has no history.
 */
int history_pin(const char *sandbox, const char *snapshot, struct error *err);
int history_unpin(const char *sandbox, const char *snapshot, struct error *err);

/*
 * For a full disk: drops old contents until about `bytes` have gone back to the file system, and
 * returns how many did. The entries stay, and say what they have lost.
 */
int64_t history_give_way(const char *sandbox, uint64_t bytes, struct error *err);
