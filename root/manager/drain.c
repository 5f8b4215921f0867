#include "root/manager/drain.h"

#include <inttypes.h>
#include <sys/param.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "proto/services.h"
#include "root/manager/ports.h"
#include "root/manager/root.h"
#include "root/manager/services.h"
#include "root/manager/signals.h"

/* For a request that nginx has begun to read, to reach a worker. */
#define ARRIVAL_MS 250
/* There is no more to send when two looks this far apart say so. */
#define LOOK_MS 100

struct wait {
    int64_t deadline; /* a second signal brings it forward */
};

static bool any_left(enum service kind)
{
    owned_pids struct pids pids = services_pids(kind);
    return pids.count > 0;
}

/* Calls in flight need the other services, so those are kept running. */
static void await_signal(struct wait *wait, int64_t deadline)
{
    int64_t next_start = services_revive();
    if (signals_wait(MIN(deadline, next_start)) == ORDER_STOP)
        wait->deadline = clock_ms();
}

static bool ends_by(struct wait *wait, enum service kind, const int64_t *deadline)
{
    while (any_left(kind)) {
        if (clock_ms() >= *deadline)
            return false;
        await_signal(wait, *deadline);
    }
    return true;
}

static void finish_calls(struct wait *wait)
{
    services_dismiss(SERVICE_WORKER, SIGTERM);
    /* Or a late request would wait there. */
    root_tell((struct manager_request){ MANAGER_CLOSE_FASTCGI });
    if (ends_by(wait, SERVICE_WORKER, &wait->deadline))
        return;

    log_warn("the calls that are left are cut off");
    services_dismiss(SERVICE_WORKER, SIGKILL);
}

/*
 * nginx's own end is no guide. It would wait for a connection on which no request ever comes, and
 * not for what it has left with the kernel, which is lost if a container's network ends with us.
 */
static void finish_answers(struct wait *wait)
{
    for (int quiet_looks = 0; quiet_looks < 2;) {
        int64_t next_look = clock_ms() + LOOK_MS;
        bool nginx_ended = ends_by(wait, SERVICE_NGINX, &next_look);
        struct connections left = ports_connections();
        if (nginx_ended && left.open == 0 && left.sending == 0)
            return;

        bool sending = left.sending > 0 && clock_ms() < wait->deadline;
        quiet_looks = sending ? 0 : quiet_looks + 1;
        while (clock_ms() < next_look)
            await_signal(wait, next_look);
    }
}

void drain(int64_t seconds)
{
    log_info("stopping once the calls in flight have ended, or in %" PRId64
             " s; a second signal stops at once",
             seconds);

    struct wait wait = { deadline_in((double)seconds + DRAIN_GRACE_SECONDS + 1) };
    root_tell((struct manager_request){ MANAGER_CLOSE_PORTS });
    services_dismiss(SERVICE_NGINX, SIGQUIT);
    ends_by(&wait, SERVICE_NGINX, &(int64_t){ clock_ms() + ARRIVAL_MS });
    finish_calls(&wait);

    /* Only now, because a call may be using the proxy. WebSockets and tunnels end with it. */
    services_dismiss(SERVICE_RELAY, SIGTERM);
    finish_answers(&wait);
}
