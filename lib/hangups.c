#include "lib/hangups.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/clock.h"

#define WATCHED_LIMIT 8
#define LOOK_AGAIN_MS 50

static bool emulating;

void hangups_emulate(void)
{
    emulating = true;
}

/* Unlike send(), an empty write() gets as far as the peer. */
static bool is_closed(int socket)
{
    return write(socket, "", 0) < 0 && errno == EPIPE;
}

static bool has_ended(int socket)
{
    ssize_t count = recv(socket, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT);
    return count > 0 ? is_closed(socket) : count == 0 || errno != EAGAIN;
}

/* One that also reads meets the end that way. */
static bool only_heeds(const struct pollfd *one)
{
    return (one->events & (POLLRDHUP | POLLIN)) == POLLRDHUP;
}

/*
 * The end of a stream wakes a reader, so `asked` has POLLIN in place of POLLRDHUP. So would bytes
 * that nobody reads yet: such a socket loses POLLIN again, and is looked at every so often.
 */
static bool needs_looking_at(const struct pollfd *wanted, const struct pollfd *asked)
{
    return wanted->fd >= 0 && (only_heeds(wanted) ? !(asked->events & POLLIN) : !wanted->events);
}

static short events_of(const struct pollfd *wanted, struct pollfd *asked)
{
    if (wanted->fd >= 0 && !wanted->events && !asked->revents)
        return is_closed(wanted->fd) ? POLLHUP : 0;
    if (!only_heeds(wanted) || !((asked->revents & POLLIN) || needs_looking_at(wanted, asked)))
        return asked->revents;

    asked->events &= ~POLLIN;
    return (short)((asked->revents & ~POLLIN) | (has_ended(wanted->fd) ? POLLRDHUP : 0));
}

int poll_with_hangups(struct pollfd *watched, nfds_t count, int timeout)
{
    if (!emulating)
        return poll(watched, count, timeout);

    struct pollfd asked[WATCHED_LIMIT];
    assert(count <= WATCHED_LIMIT);
    memcpy(asked, watched, count * sizeof(*asked));
    for (nfds_t i = 0; i < count; i++)
        asked[i].events |= only_heeds(&watched[i]) ? POLLIN : 0;

    for (int64_t deadline = timeout < 0 ? NO_DEADLINE : clock_ms() + timeout;;) {
        int64_t until = deadline;
        for (nfds_t i = 0; i < count; i++) {
            if (needs_looking_at(&watched[i], &asked[i]))
                until = MIN(deadline, clock_ms() + LOOK_AGAIN_MS);
        }
        if (poll(asked, count, deadline_timeout(until)) < 0)
            return -1;

        int ready = 0;
        for (nfds_t i = 0; i < count; i++) {
            watched[i].revents = events_of(&watched[i], &asked[i]);
            ready += watched[i].revents != 0;
        }
        if (ready > 0 || clock_ms() >= deadline)
            return ready;
    }
}
