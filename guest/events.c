#include "guest/events.h"

#include <sys/eventfd.h>

#include "guest/bus/broker.h"
#include "lib/hangups.h"
#include "lib/thread.h"

#define QUEUE_LIMIT 4096
#define CALL_LIMIT 256

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t calls_taken = PTHREAD_COND_INITIALIZER;
static json_t *queue, *calls, *unsaved;
static bool silenced;
static int wakeup = -1; /* the eventfd of the call that now gets the events */

void events_publish(json_t *event)
{
    broker_publish(json_get_text(event, "type"), event, &(struct error){ 0 });

    hold_mutex(&mutex);
    queue = queue ?: json_array();

    size_t waiting = json_array_size(queue);
    if (waiting < QUEUE_LIMIT && !silenced)
        json_array_append(queue, event);
    else if (waiting == QUEUE_LIMIT)
        json_array_append_new(queue, json_pack("{ss ss}", "type", "overflow", "message",
                                               "Events came too fast, and some were dropped."));
    json_decref(event);
    eventfd_write(wakeup, 1);
}

bool events_await_room(const struct task *task)
{
    hold_mutex(&mutex);
    while (json_array_size(calls) >= CALL_LIMIT) {
        if (!task_wait(task, &calls_taken, &mutex, NO_DEADLINE))
            return false;
    }
    return true;
}

void events_report_call(json_t *call)
{
    hold_mutex(&mutex);
    calls = calls ?: json_array();
    json_array_append_new(calls, call);
    eventfd_write(wakeup, 1);
}

void events_report_unsaved(void)
{
    hold_mutex(&mutex);
    unsaved = unsaved ?: json_pack("[{}]");
    eventfd_write(wakeup, 1);
}

void events_silence(void)
{
    hold_mutex(&mutex);
    silenced = true;
}

static void set_listener(int from, int to)
{
    hold_mutex(&mutex);
    if (from < 0 || wakeup == from)
        wakeup = to;
}

static json_t *take_queue(int listener, json_t **waiting)
{
    hold_mutex(&mutex);
    pthread_cond_broadcast(&calls_taken);
    return wakeup == listener ? take_ptr(*waiting) : NULL;
}

static int send_queue(struct task *task, int listener, const char *kind, json_t **waiting,
                      struct error *err)
{
    json_auto_t *taken = take_queue(listener, waiting);
    for (size_t i = 0; i < json_array_size(taken); i++) {
        if (task_send(task, kind, json_array_get(taken, i), err) < 0)
            return error_result(err);
    }
    return 0;
}

static int forward(struct task *task, int listener, struct error *err)
{
    struct pollfd watched[] = {
        { .fd = listener, .events = POLLIN },
        { .fd = task->peer, .events = POLLRDHUP },
    };

    while (!watched[1].revents) {
        eventfd_read(listener, &(eventfd_t){ 0 });
        if (send_queue(task, listener, "call", &calls, err) < 0 ||
            send_queue(task, listener, "unsaved", &unsaved, err) < 0 ||
            send_queue(task, listener, "event", &queue, err) < 0)
            return error_result(err);
        poll_with_hangups(watched, COUNT_OF(watched), -1);
    }
    return 0;
}

int events_serve(struct task *task, struct error *err)
{
    owned_fd int listener = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (listener < 0)
        return error_errno(err, "listen for events");

    set_listener(-1, listener);
    int status = forward(task, listener, err);
    set_listener(listener, -1);
    return status;
}
