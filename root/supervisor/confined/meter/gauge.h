/*
 * How much of one supply, bytes or inodes, a sandbox may hold in one place. Arithmetic alone.
 *
 * Its ceiling is its limit. While the supply is short on the host it also has a ration: what it
 * held when that began, and a grace. A sandbox above its ceiling is told so, and is killed if it
 * grows.
 */
#pragma once

#include "root/fs/usage.h"

/* In a shortage any sandbox may hold this much, and most may add this much. */
#define GRACE (16 * MIB)
/* What the largest holder may add in a shortage, and anybody after being told. */
#define TOLERANCE (2 * MIB)
#define NO_CEILING (UINT64_MAX / 4)

enum disk_status { STATUS_FITS, STATUS_OVER, STATUS_STILL_GROWS };

struct gauge {
    uint64_t used, ceiling;
    uint64_t baseline;  /* of the ration */
    uint64_t tolerated; /* while it is above its ceiling: the usage past which it is killed */
    uint64_t excused;   /* the part of that which the guest has added */
    bool measured, rationed;
};

/* What a sandbox wrote just before a shortage began. That growth is left out of its baseline. */
struct burst {
    uint64_t written;
    uint64_t least_gain; /* what the volume lost meanwhile that no other sandbox can have taken */
};

struct reading {
    uint64_t used, limit;
    /* Written since the last reading. No kill would stop the guest, so its part is excused. */
    uint64_t by_workload, by_guest;
    bool after_kill; /* what it holds now is what its dead processes left */

    bool shortage;
    uint64_t grace; /* GRACE, unless the reserve is too small for that */
    struct burst burst;
    bool holds_most;
    bool out_of_grace; /* its owner has had all the grace that one user gets */
};

enum disk_status gauge_update(struct gauge *gauge, struct reading reading);
/* What it may add before its status gets worse. */
uint64_t gauge_room(const struct gauge *gauge);
