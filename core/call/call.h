/* One call of an operation, as a worker handler sees it. core/dispatch.h runs it. */
#pragma once

#include "core/auth/identity.h"
#include "core/call/client.h"
#include "core/call/span.h"
#include "store/tables/sandboxes.h"

struct call {
    const struct operation *operation;
    const struct caller *caller;
    struct client *client;
    json_t *arguments;      /* converted */
    struct sandbox sandbox; /* unless the operation has no target */
    int guest;              /* a fresh connection, for TARGET_GUEST */
    int presence;           /* keeps the sandbox from an idle stop */
    json_t *notes;          /* {message, checkpoint}, which the result gets too */
    json_t *elsewhere; /* with ERROR_OTHER_NODE: a row whose node runs it, if not the sandbox's */
    struct span span;
    int64_t checked; /* when the caller's rights last were */

    /* For core/history/save.h. */
    struct {
        json_t *changes;     /* what the guest has said that the call changed */
        bool starts_at_base; /* the sandbox had no store, and its guest needed no save */
        bool has_failed;
        int64_t since_us; /* when the changes before the call were saved */
    } history;
};

struct call call_begin(const struct operation *operation, const struct caller *caller,
                       struct client *client);
/* Leaves the call as it began, but for its notes. */
void call_reset(struct call *call);
void call_free(struct call *call);
#define owned_call owned_by(call_free)

/* In place of an ERROR_OTHER_NODE that cannot be followed. */
int call_refuse_moving(struct error *err);

/* For a call that lasts. Fails within a second once its key, or its share in the sandbox, goes. */
int call_check(struct call *call, struct error *err);

/*
 * Waits until `fd` is readable and meanwhile ticks the client and checks the call. ETIMEDOUT at the
 * deadline, and ECANCELED when the client gave up.
 */
int call_wait(struct call *call, int fd, int64_t deadline, struct error *err);

/* The client's read() and write(), with call_check(). */
ssize_t call_read(struct call *call, void *bytes, size_t size, struct error *err);
int call_write(struct call *call, const void *bytes, size_t size, struct error *err);
/* For FLOW_EVENTS. `id` may be NULL. Both fail once the client has gone. */
int call_send_event(struct call *call, const char *name, const char *id, const json_t *data,
                    struct error *err);
int call_keep_alive(struct call *call, struct error *err);

/* The scheme, host and port by which others reach this server. */
const char *call_public_url(const struct call *call);

/*
 * For a worker that is stopping. From now on call_check() ends streams of events, and after
 * `seconds` all other calls too.
 */
void calls_end_in(int64_t seconds);
