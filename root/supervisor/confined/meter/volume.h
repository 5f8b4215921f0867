/* The free space of a file system that sandboxes write to. For the meter's main thread alone. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "root/fs/usage.h"
#include "root/supervisor/confined/meter/rate.h"

/* The meter looks so often that writers of this speed cannot get far past a boundary. */
#define FASTEST_BYTES_PER_MS (4 * MIB)

struct level {
    uint64_t free[SUPPLY_COUNT];
    /* These two only ever rise: the sum of all falls, and how often anything changed. */
    uint64_t growth, changes;
};

struct volume {
    struct level level;
    uint64_t reserve[SUPPLY_COUNT];
    uint64_t unused_bytes; /* with those that only root may take, as an overlay can */
    struct rate filling;
    int64_t changed_at, short_since;

    dev_t device;
    int fd, users;
    struct volume *next;
};

/* The volume that holds `folder`, which is borrowed. The first must be the state folder's. */
struct volume *volume_get(int folder);
void volume_put(struct volume *volume);

/* Reads the free space of every volume. */
void volumes_look(void);
/* Tells the workers, who cannot see them, whether the volumes of mounts are short. */
void volumes_publish(void);

/* How much of the reserve is missing. */
uint64_t volume_deficit(const struct volume *volume, enum supply supply);
bool volume_is_short(const struct volume *volume, enum supply supply);
/* The milliseconds until the next look, if the reserve or else `room` is to be kept. */
int64_t volume_delay(const struct volume *volume, uint64_t room);
