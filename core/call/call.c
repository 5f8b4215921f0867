#include "core/call/call.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>

#include "core/auth/sandbox_access.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "proto/settings.h"

#define TICK_MS 250
#define CHECK_MS 1000

static _Atomic int64_t cutoff = NO_DEADLINE, seconds_allowed;

struct call call_begin(const struct operation *operation, const struct caller *caller,
                       struct client *client)
{
    return (struct call){
        .operation = operation,
        .caller = caller,
        .client = client,
        .guest = -1,
        .presence = -1,
        .notes = json_object(),
        .span = span_begin(client->traceparent, client->request_id),
        .checked = clock_ms(),
    };
}

void call_reset(struct call *call)
{
    json_decref(take_ptr(call->arguments));
    json_decref(take_ptr(call->elsewhere));
    json_decref(take_ptr(call->history.changes));
    sandbox_free(&call->sandbox);
    drop_fd(&call->guest);
    drop_fd(&call->presence);
}

void call_free(struct call *call)
{
    call_reset(call);
    json_decref(call->notes);
}

int call_refuse_moving(struct error *err)
{
    return error_set(err, EAGAIN, "the sandbox is moving to another node; try again shortly");
}

void calls_end_in(int64_t seconds)
{
    seconds_allowed = seconds;
    cutoff = deadline_in((double)seconds);
}

static int check_stopping(const struct call *call, struct error *err)
{
    if (cutoff == NO_DEADLINE)
        return 0;
    if (call->operation && call->operation->flow == FLOW_EVENTS)
        return error_set(err, EAGAIN, "the server is stopping; connect again shortly");
    if (clock_ms() < cutoff)
        return 0;
    return error_set(err, EAGAIN,
                     "the server is stopping, and waited %" PRId64 " s for this call, which may "
                     "have done part of its work; try again shortly",
                     (int64_t)seconds_allowed);
}

static int check_sandbox_access(const struct call *call, struct error *err)
{
    if (!call->sandbox.id || text_equal(call->sandbox.owner, call->caller->user_id))
        return 0;
    owned_sandbox struct sandbox now = { 0 };
    return sandboxes_find_by_id(call->sandbox.id, &now, err)
               ?: sandbox_check_access(&now, call->caller, TARGET_GUEST, false, err);
}

static int check_now(struct call *call, struct error *err)
{
    call->checked = clock_ms();
    if (check_stopping(call, err) < 0)
        return error_result(err);
    if (!call->caller || !call->caller->key_id)
        return 0;
    return identity_check_again(call->caller, err) < 0 ? error_result(err)
                                                       : check_sandbox_access(call, err);
}

int call_check(struct call *call, struct error *err)
{
    return clock_ms() < call->checked + CHECK_MS ? 0 : check_now(call, err);
}

int call_wait(struct call *call, int fd, int64_t deadline, struct error *err)
{
    struct client *client = call->client;

    for (;;) {
        struct pollfd watched[] = {
            { .fd = fd, .events = POLLIN },
            { .fd = client->hangup, .events = POLLRDHUP },
        };
        int64_t until =
            MIN(deadline, client->tick ? clock_ms() + TICK_MS : call->checked + CHECK_MS);
        poll(watched, COUNT_OF(watched), deadline_timeout(until));

        if (watched[1].revents)
            return error_set(err, ECANCELED, "the client has gone");
        if (call_check(call, err) < 0)
            return error_result(err);
        if (watched[0].revents)
            return 0;
        if (clock_ms() >= deadline)
            return error_set(err, ETIMEDOUT, "no answer in time");
        if (client->tick && client->tick(client, err) < 0)
            return error_result(err);
    }
}

ssize_t call_read(struct call *call, void *bytes, size_t size, struct error *err)
{
    ssize_t count = call->client->ops->read(call->client, bytes, size, err);
    return count < 0 ? count : call_check(call, err) ?: count;
}

int call_write(struct call *call, const void *bytes, size_t size, struct error *err)
{
    return call_check(call, err) ?: call->client->ops->write(call->client, bytes, size, err);
}

int call_send_event(struct call *call, const char *name, const char *id, const json_t *data,
                    struct error *err)
{
    return check_now(call, err) ?: call->client->ops->event(call->client, name, id, data, err);
}

int call_keep_alive(struct call *call, struct error *err)
{
    return call->client->ops->event(call->client, NULL, NULL, NULL, err);
}

const char *call_public_url(const struct call *call)
{
    return settings.public_url ?: call->client->origin;
}
