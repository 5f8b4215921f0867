#include "fcgi/pool.h"

#include "fcgi/router.h"
#include "lib/clock.h"
#include "lib/thread.h"

#define THREAD_LIMIT 4096
#define IDLE_LIMIT 16

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int threads, idle;
static int listening;

static void *serve(void *unused);

/* The caller holds the mutex. */
static int add_thread(struct error *err)
{
    if (threads == THREAD_LIMIT || thread_start(serve, NULL, err) < 0)
        return -EAGAIN;
    threads++;
    idle++;
    return 0;
}

/* False when this thread is the only one left to accept, and so must not get busy. */
static bool become_busy(void)
{
    struct error ignored;
    hold_mutex(&mutex);
    idle--;
    return idle > 0 || add_thread(&ignored) == 0;
}

/* False when enough threads are idle already. */
static bool become_idle(void)
{
    hold_mutex(&mutex);
    bool needed = idle < IDLE_LIMIT;
    idle += needed;
    threads -= !needed;
    return needed;
}

static void *serve(void *unused)
{
    FCGX_Request request;
    FCGX_InitRequest(&request, listening, 0);

    do {
        while (FCGX_Accept_r(&request) < 0)
            sleep_ms(10); /* out of descriptors */
        if (become_busy())
            router_serve(&request);
        else
            router_turn_away(&request);
        FCGX_Finish_r(&request);
    } while (become_idle());

    FCGX_Free(&request, true);
    return unused;
}

int pool_start(int listener, struct error *err)
{
    if (FCGX_Init() != 0)
        return error_set(err, EIO, "cannot start libfcgi");

    hold_mutex(&mutex);
    listening = listener;
    return add_thread(err);
}
