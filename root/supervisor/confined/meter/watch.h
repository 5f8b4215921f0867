/*
 * The meter's watch over one running sandbox.
 *
 * Measuring a sandbox takes a walk of its files, so cheap samples decide when: the free space of
 * its volumes, whether it has run, and how much it has written. While they leave room, it is walked
 * as it runs. When they do not, it is frozen first, and stays so until it has been judged.
 *
 * Everything is decided in the meter's main thread. Walking and enforcing each get a thread.
 */
#pragma once

#include "root/supervisor/confined/meter/volume.h"
#include "root/supervisor/registry.h"

/* The longest time between two looks. */
#define METER_PERIOD_MS 200

struct watch;

/* What all watches share. */
struct meter {
    const struct cgroups *cgroups;
    struct volume *state;
    bool has_quotas;
    /* The most that a sandbox which the last listing found anew can have added to `state`. */
    uint64_t recent_growth;
    int finished; /* an eventfd, to which each thread adds when it ends */

    struct watched {
        struct registration registration;
        struct watch *watch;
        bool present;
        bool replaced; /* `watch` is still that of an earlier registration */
    } sandboxes[ID_SLOTS];
    size_t count;
};

struct watch *watch_begin(const struct meter *meter, const struct registration *registration);
/* Thaws the sandbox. False while a thread still uses `watch`; try again when that has ended. */
bool watch_end(struct watch *watch);

/* One look, after volumes_look(). It never waits, and returns the milliseconds until the next. */
int64_t watch_update(struct watch *watch);
