/*
 * The disk that histories hold on this node. Each user keeps a share, a sixteenth of the reserve,
 * so that nobody loses all undo when another fills the disk. The rest is spare: it gives way as
 * checkpoints do (core/snapshot/reclaim.h).
 */
#pragma once

#include "lib/error.h"
#include "proto/supervisor.h"

struct history_space {
    uint64_t spare;      /* of all users */
    uint64_t most_spare; /* of the user who has most */
    /* That user's largest history. */
    char sandbox[SANDBOX_ID_SIZE], tenant[SANDBOX_ID_SIZE];
};

/* These two are for one thread of the background worker. */
int history_space_count(struct history_space *space, struct error *err);
/*
 * Drops at most about `bytes` of old contents from that history, and returns how many went. A
 * history that had none to drop no longer counts as spare, until it grows.
 */
uint64_t history_space_reclaim(const struct history_space *space, uint64_t bytes);

/* For any worker: `spare`, as it was at the last count. */
uint64_t history_space_spare(void);
