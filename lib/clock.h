#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Milliseconds on a clock that never steps. Deadlines are points on it. */
int64_t clock_ms(void);
#define NO_DEADLINE INT64_MAX

int64_t deadline_in(double seconds);
/* What is left until `deadline`, as a timeout for poll(). */
int deadline_timeout(int64_t deadline);
void sleep_ms(int64_t duration);

/* Microseconds since the epoch. */
int64_t wall_clock_us(void);

struct timestamp {
    char text[40];
};

/* RFC 3339 in UTC, to the millisecond. */
struct timestamp timestamp_of(struct timespec time);
struct timestamp timestamp_now(void);
/* Takes any RFC 3339 time, or a date alone, which means its start in UTC. */
bool timestamp_parse(const char *text, struct timespec *time);
