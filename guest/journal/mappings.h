/*
 * Files that processes have mapped for writing. A write to one makes no event and need not change
 * its stamp, so only its content shows it.
 */
#pragma once

#include "guest/journal/path_set.h"

/*
 * Adds to `dirty` those whose content is not what the last look found. Returns whether any is still
 * mapped. It reads them whole. Safe from any thread.
 */
bool mappings_look(struct path_set *dirty);
