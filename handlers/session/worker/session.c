#include "fcgi/call.h"
#include "fcgi/sign_in.h"
#include "lib/clock.h"

worker_handler system_sign_in, system_session, system_sign_out;

static int describe(const struct caller *caller, time_t expiry, json_t *result)
{
    json_set_text(result, "user", caller->user);
    json_set_text(result, "tenant", caller->tenant);
    json_set_text(result, "role", caller->role);
    if (expiry)
        json_set_text(result, "expiresAt", timestamp_of((struct timespec){ expiry }).text);
    return 0;
}

int system_sign_in(struct call *call, json_t *result, struct error *err)
{
    time_t expiry;
    return sign_in_begin(call->client->http, call->caller, &expiry, err)
               ?: describe(call->caller, expiry, result);
}

int system_session(struct call *call, json_t *result, struct error *err)
{
    (void)err;
    return describe(call->caller, call->caller->expires, result);
}

int system_sign_out(struct call *call, json_t *result, struct error *err)
{
    return sign_in_end(call->client->http, err) ?: describe(call->caller, 0, result);
}
