#include "root/manager/signals.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "lib/io.h"
#include "root/manager/services.h"

/*
 * A window that closes hangs up and sends SIGHUP, in either order. A hang-up alone means that we
 * were disowned, and a later SIGHUP then asks for a reload.
 */
#define TOGETHER_MS 10000
/* make and timeout pass on a signal that the whole process group has had. */
#define ECHO_MS 50

/* When each was last seen, or 0. */
static int64_t last_hang_up, last_sighup, last_stop;
/* poll() passes over it once it is -1. */
static int terminal = MANAGER_TERMINAL_FD;

static enum order stop(void)
{
    if (last_stop && clock_ms() < last_stop + ECHO_MS)
        return ORDER_NONE;
    last_stop = clock_ms();
    return ORDER_STOP;
}

static void note_hang_up(void)
{
    if (terminal >= 0)
        last_hang_up = clock_ms();
    drop_fd(&terminal);
}

static enum order take_event(const struct manager_event *event)
{
    if (event->signal == SIGCHLD) {
        services_ended(event->pid, event->code);
        return ORDER_NONE;
    }
    if (event->signal != SIGHUP)
        return stop();

    last_sighup = clock_ms();
    if (event->code == SI_KERNEL) /* which sends it when the terminal's session ends */
        note_hang_up();
    return ORDER_RELOAD;
}

void signals_init(void)
{
    if (fcntl(terminal, F_GETFD) < 0)
        terminal = -1;

    /* Root passes on those that count, so that one sent to every process counts once. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

enum order signals_wait(int64_t deadline)
{
    struct pollfd watched[] = { { MANAGER_EVENT_FD, POLLIN }, { terminal } };
    poll(watched, COUNT_OF(watched), deadline_timeout(deadline));
    if (watched[1].revents)
        note_hang_up();

    enum order order = ORDER_NONE;
    struct manager_event event;
    while (recv(MANAGER_EVENT_FD, &event, sizeof(event), MSG_DONTWAIT) > 0) {
        enum order next = take_event(&event);
        order = MAX(order, next);
    }

    bool terminal_has_closed =
        last_hang_up && last_sighup && llabs(last_hang_up - last_sighup) < TOGETHER_MS;
    return !last_stop && terminal_has_closed ? stop() : order;
}
