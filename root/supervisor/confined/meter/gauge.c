#include "root/supervisor/confined/meter/gauge.h"

#include <sys/param.h>

/* More than an upload adds before the guest has heard that it must stop. */
#define MOST_EXCUSED (64 * MIB)

static uint64_t ration(const struct gauge *gauge, struct reading reading)
{
    if (reading.out_of_grace)
        return 0;
    return MAX(reading.grace, gauge->baseline + (reading.holds_most ? TOLERANCE : reading.grace));
}

static void excuse(struct gauge *gauge, uint64_t amount)
{
    amount = MIN(amount, MOST_EXCUSED - gauge->excused);
    gauge->excused += amount;
    gauge->tolerated += amount;
}

enum disk_status gauge_update(struct gauge *gauge, struct reading reading)
{
    /* Rewriting a file is no gain; but the last reading may be from before a deletion. */
    uint64_t gained = gauge->measured ? excess(reading.used, gauge->used) : 0;
    if (!gauge->rationed)
        gauge->baseline =
            excess(reading.used, MIN(reading.burst.written, MAX(gained, reading.burst.least_gain)));

    gauge->ceiling = MIN(reading.limit, reading.shortage ? ration(gauge, reading) : NO_CEILING);
    gauge->rationed = reading.shortage;
    gauge->used = reading.used;
    gauge->measured = true;

    if (reading.used <= gauge->ceiling) {
        gauge->tolerated = 0;
        return STATUS_FITS;
    }
    if (!gauge->tolerated || reading.after_kill) {
        gauge->tolerated = reading.used + TOLERANCE;
        gauge->excused = 0;
    } else {
        excuse(gauge, MIN(excess(gained, reading.by_workload), reading.by_guest));
    }
    return reading.used > gauge->tolerated ? STATUS_STILL_GROWS : STATUS_OVER;
}

uint64_t gauge_room(const struct gauge *gauge)
{
    return gauge->measured ? excess(gauge->tolerated ?: gauge->ceiling, gauge->used) : NO_CEILING;
}
