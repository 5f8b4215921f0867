#include "root/supervisor/confined/meter/rate.h"

#include <sys/param.h>

#include "lib/clock.h"

#define HALF_LIFE_MS 250

static uint64_t faded(const struct rate *rate, int64_t period)
{
    return rate->amount >> MIN(period - rate->period, 63);
}

void rate_add(struct rate *rate, int64_t change)
{
    int64_t period = clock_ms() / HALF_LIFE_MS;
    int64_t amount = (int64_t)faded(rate, period) + change * (1000 / HALF_LIFE_MS);
    *rate = (struct rate){ (uint64_t)MAX(amount, 0), period };
}

uint64_t rate_now(const struct rate *rate)
{
    return faded(rate, clock_ms() / HALF_LIFE_MS);
}
