#include "cli/up/drain.h"

#include <inttypes.h>
#include <sys/param.h>

#include "fcgi/drain.h"
#include "lib/clock.h"
#include "lib/log.h"

/* For a request that nginx has begun to read, to reach a worker. */
#define ARRIVAL_MS 250
/* nginx has no more to send when two looks this far apart say so. */
#define LOOK_MS 100

struct wait {
    struct server *server;
    int64_t deadline; /* a second signal brings it forward */
};

static bool any_left(const struct server *server, part_recipe *kind)
{
    owned_pids struct pids pids = stack_pids(&server->stack, kind);
    return pids.count > 0;
}

/* Calls in flight need the other parts, so those are kept running. */
static bool ends_by(struct wait *wait, part_recipe *kind, const int64_t *deadline)
{
    struct server *server = wait->server;
    for (stack_reap(&server->stack); any_left(server, kind); stack_reap(&server->stack)) {
        if (clock_ms() >= *deadline)
            return false;
        int64_t next_start = stack_revive(&server->stack);
        if (signals_wait(&server->signals, MIN(*deadline, next_start)) == ORDER_STOP)
            wait->deadline = clock_ms();
    }
    return true;
}

static bool ends_within(struct wait *wait, part_recipe *kind, int64_t duration_ms)
{
    return ends_by(wait, kind, &(int64_t){ clock_ms() + duration_ms });
}

static void finish_calls(struct wait *wait)
{
    struct stack *stack = &wait->server->stack;
    stack_dismiss(stack, kit_worker, SIGTERM);
    drop_fd(&stack->kit.worker_socket); /* or a late request would wait there */
    if (ends_by(wait, kit_worker, &wait->deadline))
        return;

    log_warn("the calls that are left are cut off");
    stack_dismiss(stack, kit_worker, SIGKILL);
}

/* nginx would also wait for a connection on which no request ever comes. */
static void finish_answers(struct wait *wait)
{
    for (int quiet_looks = 0; quiet_looks < 2 && !ends_within(wait, kit_nginx, LOOK_MS);) {
        bool sending =
            clock_ms() < wait->deadline && ports_connections(&wait->server->ports).sending > 0;
        quiet_looks = sending ? 0 : quiet_looks + 1;
    }
}

void drain(struct server *server)
{
    int64_t seconds = json_get_integer(server->config.values, "drain-seconds");
    log_info("stopping once the calls in flight have ended, or in %" PRId64
             " s; a second signal stops at once",
             seconds);

    struct wait wait = { server, deadline_in((double)seconds + DRAIN_GRACE_SECONDS + 1) };
    ports_close(&server->ports);
    stack_dismiss(&server->stack, kit_nginx, SIGQUIT);
    ends_within(&wait, kit_nginx, ARRIVAL_MS);
    finish_calls(&wait);

    /* Only now, because a call may be using the proxy. WebSockets and tunnels end with it. */
    stack_dismiss(&server->stack, kit_relay, SIGTERM);
    finish_answers(&wait);
}
