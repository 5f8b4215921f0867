#include "sandbox/guest/events.h"

#include <sys/eventfd.h>

#include "lib/hangups.h"
#include "lib/thread.h"
#include "sandbox/guest/bus/members.h"

#define QUEUE_LIMIT 4096

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static json_t *queue;
static bool silenced;
static int bell = -1; /* the current listener's */

void events_publish(json_t *event)
{
    members_publish(json_get_text(event, "type"), event, &(struct error){ 0 });

    hold_mutex(&mutex);
    queue = queue ?: json_array();

    size_t waiting = json_array_size(queue);
    if (waiting < QUEUE_LIMIT && !silenced)
        json_array_append(queue, event);
    else if (waiting == QUEUE_LIMIT)
        json_array_append_new(queue, json_pack("{ss ss}", "type", "overflow", "message",
                                               "Events came too fast, and some were dropped."));
    json_decref(event);
    eventfd_write(bell, 1);
}

void events_silence(void)
{
    hold_mutex(&mutex);
    silenced = true;
}

static void set_listener(int from, int to)
{
    hold_mutex(&mutex);
    if (from < 0 || bell == from)
        bell = to;
}

static json_t *take_queue(int listener)
{
    hold_mutex(&mutex);
    return bell == listener ? take_ptr(queue) : NULL;
}

static int forward(struct task *task, int listener, struct error *err)
{
    struct pollfd watched[] = {
        { .fd = listener, .events = POLLIN },
        { .fd = task->peer, .events = POLLRDHUP },
    };

    while (!watched[1].revents) {
        eventfd_t rings;
        eventfd_read(listener, &rings);

        json_auto_t *events = take_queue(listener);
        for (size_t i = 0; i < json_array_size(events); i++) {
            if (task_send(task, "event", json_array_get(events, i), err) < 0)
                return error_result(err);
        }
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
