/* Cheap samples of what a sandbox has been doing to the disk. For the meter's main thread alone. */
#pragma once

#include "root/supervisor/confined/meter/monitor_call.h"
#include "root/supervisor/confined/meter/rate.h"

/* Counts that only rise. */
struct tally {
    uint64_t runs;   /* the samples at which it was active */
    uint64_t growth; /* of its volumes, at those samples */
    uint64_t cpu_microseconds, written, written_by_guest;
};

struct activity {
    struct tally tally;
    struct rate writing;

    int64_t sampled_at, ran_at, count_again_at;
    struct tally raw; /* as last read; these fall when a process ends */
};

struct activity activity_begin(const struct subject *sandbox);
/* `growth` is what its volumes have lost since the last sample. */
void activity_sample(struct activity *activity, const struct subject *sandbox, uint64_t growth);

/* Whether it had run shortly before the last sample, or since. */
bool activity_is_recent(const struct activity *activity);
