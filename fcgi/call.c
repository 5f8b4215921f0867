#include "fcgi/call.h"

#include <sys/param.h>

#include "fcgi/guest.h"
#include "fcgi/streams.h"
#include "fcgi/tools.h"
#include "handlers/sandbox/worker/target.h"
#include "lib/io.h"
#include "lib/log.h"

#define TICK_MS 250

static worker_handler *const forwarders[] = {
    [FLOW_JSON] = guest_forward,
    [FLOW_UPLOAD] = stream_upload,
    [FLOW_DOWNLOAD] = stream_download,
    [FLOW_SOCKET] = stream_socket,
};

static void call_free(struct call *call)
{
    json_decref(call->arguments);
    sandbox_free(&call->sandbox);
    drop_fd(&call->guest);
    free(call->restarted);
}

static int dispatch(struct call *call, const json_t *given, json_t *result, struct error *err)
{
    const struct operation *operation = call->operation;

    if (!caller_may(call->caller, operation->access))
        return error_set(err, EACCES, "this key may not call %s", operation->name);
    if (!tools_enabled(operation))
        return error_set(err, EACCES, "%s is turned off on this server; see `hutch up --tools`",
                         operation->name);
    if (arguments_convert(operation->arguments, given, &call->arguments, err) < 0 ||
        target_find(call, err) < 0)
        return error_result(err);
    return (operation->in_worker ?: forwarders[operation->flow])(call, result, err);
}

int call_run(const struct operation *operation, const struct caller *caller, struct client *client,
             const json_t *given, json_t **result, struct error *err)
{
    owned_by(call_free) struct call call = {
        .operation = operation,
        .caller = caller,
        .client = client,
        .guest = -1,
    };
    json_auto_t *outcome = json_object();
    int64_t began = clock_ms();

    int status = dispatch(&call, given, outcome, err);
    log_at(status == -EIO || status == -EPROTO ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
           "%s in %s, %d ms: %s", operation->name, call.sandbox.id ?: "no sandbox",
           (int)(clock_ms() - began), status < 0 ? err->text : "done");

    if (status < 0)
        return call.restarted ? error_set(err, err->code, "%.500s. %s", err->text, call.restarted)
                              : status;
    if (call.restarted)
        json_add_message(outcome, "%s", call.restarted);
    *result = json_incref(outcome);
    return 0;
}

int call_wait(struct call *call, int fd, int64_t deadline, struct error *err)
{
    struct client *client = call->client;

    for (;;) {
        struct pollfd watched[] = {
            { .fd = fd, .events = POLLIN },
            { .fd = client->hangup, .events = POLLRDHUP },
        };
        int64_t until = client->tick ? MIN(deadline, clock_ms() + TICK_MS) : deadline;
        poll(watched, COUNT_OF(watched), deadline_timeout(until));

        if (watched[1].revents)
            return error_set(err, ECANCELED, "the client has gone");
        if (watched[0].revents)
            return 0;
        if (clock_ms() >= deadline)
            return error_set(err, ETIMEDOUT, "no answer in time");
        if (client->tick && client->tick(client, err) < 0)
            return error_result(err);
    }
}
