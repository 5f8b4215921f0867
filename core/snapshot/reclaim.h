/*
 * Checkpoints are made unasked, so they give way to everything else. All on a server together hold
 * at most CHECKPOINTS_PER_SPARE times its spare space: they shrink as the disk fills, and the last
 * has gone when the reserve is reached. CHECKPOINTS_MARK tells the meter to wait for that.
 * Spare history (core/history/space.h) counts among them.
 */
#pragma once

#include "lib/error.h"

/* Brings the mark up to date. Call it when a checkpoint has been made. */
int reclaim_update_mark(struct error *err);

/*
 * For one thread of the background worker. Deletes the oldest checkpoints, or history, of the user
 * who holds most, until the rest fit and their space is back. While they fit, it seldom asks the
 * database.
 */
int reclaim_run(struct error *err);
