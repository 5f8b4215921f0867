#include "fcgi/trail.h"

#include "fcgi/call.h"
#include "fcgi/http.h"
#include "fcgi/store/tenants.h"
#include "lib/audit.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/random.h"
#include "lib/text.h"

/* The arguments that say what was done. No other is recorded. */
static const char *const telling[] = {
    "command", "code",     "packages", "action",     "path",    "source",  "destination",
    "url",     "selector", "tenant",   "user",       "name",    "id",      "role",
    "hosts",   "network",  "quota",    "sharedWith", "tools",   "protect", "snapshot",
    "from",    "to",       "shared",   "mounts",     "devices", "node",
};

static bool is_id(const char *hex, size_t size)
{
    return strlen(hex) == size && strspn(hex, "0") < size;
}

struct span span_begin(const char *traceparent, const char *request_id)
{
    struct span span = { .began_us = wall_clock_us() };
    char flags[3];
    if (sscanf(traceparent ?: "", "00-%32[0-9a-f]-%16[0-9a-f]-%2[0-9a-f]", span.trace, span.parent,
               flags) == 3 &&
        is_id(span.trace, 32) && is_id(span.parent, 16)) {
        span.sampled = strtol(flags, NULL, 16) & 1;
    } else {
        snprintf(span.trace, sizeof(span.trace), "%s", request_id ?: "");
        span.parent[0] = '\0';
        span.sampled = true;
    }
    random_hex(span.id, sizeof(span.id));
    return span;
}

char *span_traceparent(const struct span *span)
{
    return xformat("00-%s-%s-0%d", span->trace, span->id, span->sampled);
}

static json_t *new_entry(const struct http *http, const char *operation, const char *outcome)
{
    return json_pack("{ss* ss* ss ss}", "requestId", http_request_id(http), "address",
                     http_parameter(http, "REMOTE_ADDR"), "operation", operation, "outcome",
                     outcome);
}

void trail_add_detail(const json_t *arguments, json_t *entry)
{
    const size_t enough = 16 * KIB;
    owned_buffer struct buffer detail = { 0 };

    for (size_t i = 0; i < COUNT_OF(telling); i++) {
        const json_t *value = json_object_get(arguments, telling[i]);
        const char *text = json_string_value(value);
        if (value && detail.size)
            buffer_add_text(&detail, " ");
        if (text) /* a URL's query often holds a token */
            buffer_add(&detail, text,
                       text_equal(telling[i], "url") ? strcspn(text, "?#") : strnlen(text, enough));
        else if (value)
            json_add(&detail, value);
    }
    if (detail.size)
        audit_set_detail(entry, detail.data);
}

/* What an operator does in another tenant goes in that tenant's trail, for its admins to see. */
static void file_under_tenant(const struct call *call, json_t *entry)
{
    const struct caller *caller = call->caller;
    const char *argument = text_equal(call->operation->name, "tenant_create") ? "name" : "tenant";
    const char *name = call->sandbox.tenant ?: json_get_text(call->arguments, argument);
    json_auto_t *tenant = NULL;
    if (!name || text_equal(name, caller->tenant) || !caller_may(caller, ACCESS_OPERATOR) ||
        tenants_find(name, &tenant, &(struct error){ 0 }) < 0)
        return;

    /* That tenant may have a user of the same name. */
    owned_mem char *user = xformat("%s/%s", caller->tenant, caller->user);
    json_set_text(entry, "tenantId", json_get_text(tenant, "id"));
    json_set_text(entry, "tenant", name);
    json_set_text(entry, "user", user);
}

void trail_call(const struct call *call, const json_t *result, const struct error *failure)
{
    const struct caller *caller = call->caller;
    const struct span *span = &call->span;
    int64_t duration_us = wall_clock_us() - span->began_us;

    bool our_fault = failure && (failure->code == EIO || failure->code == EPROTO);
    log_at(our_fault ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, "%s in %s, %d ms: %s",
           call->operation->name, call->sandbox.id ?: "no sandbox", (int)(duration_us / 1000),
           !failure    ? "done"
           : our_fault ? failure->text
                       : http_error_name(failure));

    /* A link's own call is recorded, in its maker's name. */
    if (!caller->user_id && !(failure && failure->code == EACCES))
        return;

    const char *outcome = failure                             ? http_error_name(failure)
                          : json_get_flag(result, "timedOut") ? "timeout"
                                                              : "ok";
    json_auto_t *entry = new_entry(call->client->http, call->operation->name, outcome);
    json_object_update_new(entry, json_pack("{ss* ss* ss* ss* ss* ss*}", "tenantId",
                                            caller->tenant_id, "tenant", caller->tenant, "userId",
                                            caller->user_id, "user", caller->user, "key",
                                            caller->key_name, "sandbox", call->sandbox.id));
    if (json_is_integer(json_object_get(result, "exitCode")))
        json_object_set(entry, "exitCode", json_object_get(result, "exitCode"));
    if (caller->user_id)
        trail_add_detail(call->arguments, entry);
    json_object_set(entry, "detail", json_object_get(call->notes, "detail"));
    json_object_set(entry, "checkpoint", json_object_get(call->notes, "checkpoint"));
    file_under_tenant(call, entry);

    json_set_integer(entry, "durationUs", duration_us);
    if (span->sampled)
        json_object_set_new(
            entry, "span",
            json_pack("[sssI]", span->trace, span->id, span->parent, (json_int_t)span->began_us));
    audit_submit(entry);
}

void trail_failed_login(const struct http *http)
{
    json_auto_t *entry = new_entry(http, "request", "unauthorized");
    audit_submit(entry);
}
