/* How fast a count rises, as the amount of a second or two. Old changes fade quickly. */
#pragma once

#include <stdint.h>

struct rate {
    uint64_t amount;
    int64_t period;
};

/* All rates fade in step, so they can be compared. */
void rate_add(struct rate *rate, int64_t change);
uint64_t rate_now(const struct rate *rate);
