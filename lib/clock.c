#include "lib/clock.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

int64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t deadline_in(double seconds)
{
    return clock_ms() + (int64_t)(seconds * 1000);
}

int deadline_timeout(int64_t deadline)
{
    if (deadline == NO_DEADLINE)
        return -1;
    int64_t left = deadline - clock_ms();
    return left <= 0 ? 0 : (int)MIN(left, INT_MAX);
}

void sleep_ms(int64_t duration)
{
    struct timespec pause = { .tv_sec = duration / 1000, .tv_nsec = duration % 1000 * 1000000 };
    nanosleep(&pause, NULL);
}

int64_t wall_clock_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

struct timestamp timestamp_of(struct timespec time)
{
    /* A file can claim any time; RFC 3339 has room for these years. */
    const time_t last_second = 253402300799;
    time_t seconds = MAX(0, MIN(time.tv_sec, last_second));

    struct tm parts;
    gmtime_r(&seconds, &parts);

    struct timestamp stamp;
    size_t size = strftime(stamp.text, sizeof(stamp.text), "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(stamp.text + size, sizeof(stamp.text) - size, ".%03dZ", (int)(time.tv_nsec / 1000000));
    return stamp;
}

struct timestamp timestamp_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return timestamp_of(now);
}

bool timestamp_parse(const char *text, struct timespec *time)
{
    struct tm parts = { 0 };
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    long nanoseconds = 0;

    if (rest && *rest) {
        rest = strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
        if (rest && *rest == '.') {
            for (long worth = 100000000; *++rest >= '0' && *rest <= '9'; worth /= 10)
                nanoseconds += (*rest - '0') * worth;
        }
        rest = rest ? strptime(rest, "%z", &parts) : NULL;
    }
    if (!rest || *rest)
        return false;

    long offset = parts.tm_gmtoff;
    int day = parts.tm_mday;
    *time = (struct timespec){ timegm(&parts) - offset, nanoseconds };
    return parts.tm_mday == day; /* timegm() makes March of 31 February */
}
