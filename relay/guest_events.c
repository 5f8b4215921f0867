#include "relay/guest_events.h"

#include <event2/bufferevent.h>
#include <sys/inotify.h>
#include <sys/queue.h>

#include "lib/log.h"
#include "lib/text.h"
#include "proto/event_fields.h"
#include "proto/history_due.h"
#include "proto/layout.h"
#include "proto/supervisor.h"
#include "relay/bus_audit.h"
#include "relay/proxy/listener.h"
#include "relay/streams.h"
#include "store/redis/events.h"
#include "store/redis/jobs.h"

/* All guests share one loop, so none may talk without pause. */
#define BYTES_PER_SECOND (512 * KIB)
#define EVENT_SIZE_LIMIT (64 * KIB)

struct feed {
    LIST_ENTRY(feed) entry;
    char sandbox[SANDBOX_ID_SIZE];
    struct bufferevent *stream;
    json_t *owner; /* remembered, for the last calls of a sandbox that has been deleted */
};

static LIST_HEAD(, feed) feeds;
static struct event_base *base;
static struct event *retry;
static struct ev_token_bucket_cfg *pace;

static void retry_soon(void)
{
    if (!evtimer_pending(retry, NULL))
        evtimer_add(retry, &(struct timeval){ .tv_usec = 500000 });
}

/* A guest repeats its jobs to each new call, so dialling again makes up for any failure. */
static void drop_feed(struct feed *feed)
{
    LIST_REMOVE(feed, entry);
    bufferevent_free(feed->stream);
    json_decref(feed->owner);
    free(feed);
    retry_soon();
}

static int take_event(const char *sandbox, const json_t *event, struct error *err)
{
    if (result_check(guest_event_fields, event, err) < 0)
        return error_result(err);

    const json_t *job = json_object_get(event, "job");
    return job ? jobs_record(sandbox, job, err) : events_append(sandbox, event, err);
}

static int take_message(struct feed *feed, const json_t *message, struct error *err)
{
    if (json_object_get(message, "unsaved")) {
        history_mark_due(feed->sandbox);
        return 0;
    }

    const json_t *call = json_object_get(message, "call");
    if (!call)
        return take_event(feed->sandbox, json_object_get(message, "event"), err);

    feed->owner = feed->owner ?: bus_audit_owner(feed->sandbox);
    return bus_audit_record(feed->owner, call, err);
}

static void on_readable(struct bufferevent *stream, void *context)
{
    struct feed *feed = context;
    owned_frame struct frame frame = { 0 };
    struct error err;

    int status = 0;
    while (status >= 0 && (status = frames_take(bufferevent_get_input(stream), EVENT_SIZE_LIMIT,
                                                &frame, &err)) > 0)
        status = take_message(feed, frame.message, &err);
    if (status < 0) {
        log_debug("events of %s: %s", feed->sandbox, err.text);
        drop_feed(feed);
    }
}

static void on_closed(struct bufferevent *stream, short what, void *feed)
{
    (void)stream;
    (void)what;
    drop_feed(feed);
}

static bool is_followed(const char *sandbox)
{
    for (const struct feed *feed = LIST_FIRST(&feeds); feed; feed = LIST_NEXT(feed, entry)) {
        if (text_equal(feed->sandbox, sandbox))
            return true;
    }
    return false;
}

static void follow(const char *sandbox)
{
    if (!sandbox_id_valid(sandbox))
        return;
    proxy_listen(base, sandbox);
    if (is_followed(sandbox))
        return;

    struct bufferevent *stream;
    struct error err;
    json_auto_t *request = json_pack("{ss}", "operation", "guest_events");
    if (frames_call(base, sandbox, request, &stream, &err) < 0) {
        if (err.code != ENOENT && err.code != ECONNREFUSED)
            retry_soon();
        return;
    }

    struct feed *feed = xzalloc(sizeof(*feed));
    memcpy(feed->sandbox, sandbox, SANDBOX_ID_SIZE);
    feed->stream = stream;
    feed->owner = bus_audit_owner(sandbox);
    LIST_INSERT_HEAD(&feeds, feed, entry);
    bufferevent_set_rate_limit(stream, pace);
    bufferevent_setcb(stream, on_readable, NULL, on_closed, feed);
}

static void follow_all(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    (void)context;

    owned_dir DIR *guests = dir_open(AT_FDCWD, GUESTS_DIR);
    for (struct dirent *entry; guests && (entry = dir_next(guests));)
        follow(entry->d_name);
}

static void on_new_guests(evutil_socket_t watch, short what, void *context)
{
    (void)what;
    (void)context;

    _Alignas(struct inotify_event) char changes[4 * KIB];
    ssize_t size = read(watch, changes, sizeof(changes));

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *change = (const struct inotify_event *)(changes + at);
        if (change->len > 0)
            follow(change->name);
        else
            retry_soon(); /* the queue overflowed */
        at += (ssize_t)(sizeof(*change) + change->len);
    }
}

int guest_events_follow(struct event_base *loop, struct error *err)
{
    int watch = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watch < 0 || inotify_add_watch(watch, GUESTS_DIR, IN_MOVED_TO) < 0)
        return error_errno(err, "watch for new sandboxes");

    base = loop;
    pace = ev_token_bucket_cfg_new(BYTES_PER_SECOND, BYTES_PER_SECOND, EV_RATE_LIMIT_MAX,
                                   EV_RATE_LIMIT_MAX, NULL);
    retry = evtimer_new(base, follow_all, NULL);
    event_active(retry, EV_TIMEOUT, 0);
    event_add(event_new(base, watch, EV_READ | EV_PERSIST, on_new_guests, NULL), NULL);
    return 0;
}
