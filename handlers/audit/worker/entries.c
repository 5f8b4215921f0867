#include "fcgi/call.h"
#include "fcgi/http.h"
#include "fcgi/store/sql.h"
#include "handlers/audit/worker/clerk.h"
#include "lib/clock.h"
#include "lib/text.h"

#define EXPORT_PAGE 1000

worker_handler audit_list, audit_export;

/* $1 and $5 say whose entries the caller may see, and $2 filters. Each statement has its index. */
#define SELECT_ENTRIES(visible)                                                                    \
    "SELECT id, time, request_id AS \"requestId\", address, tenant_name AS tenant, "               \
    "user_name AS user, key_name AS key, sandbox, operation, detail, outcome, "                    \
    "exit_code AS \"exitCode\", duration_ms AS \"durationMs\", count, checkpoint FROM audit "      \
    "WHERE " visible " AND id < $3 "                                                               \
    "AND ($2 ->> 'tenant' IS NULL OR tenant_name = $2 ->> 'tenant') "                              \
    "AND ($2 ->> 'user' IS NULL OR '/' || user_name GLOB '*/' || ($2 ->> 'user')) "                \
    "AND ($2 ->> 'sandbox' IS NULL OR sandbox = $2 ->> 'sandbox') "                                \
    "AND ($2 ->> 'operation' IS NULL OR operation = $2 ->> 'operation') "                          \
    "AND ($2 ->> 'outcome' IS NULL OR outcome = $2 ->> 'outcome') "                                \
    "AND ($2 ->> 'requestId' IS NULL OR request_id = $2 ->> 'requestId') "                         \
    "AND ($2 ->> 'since' IS NULL OR time >= $2 ->> 'since') "                                      \
    "AND ($2 ->> 'until' IS NULL OR time < $2 ->> 'until') "                                       \
    "ORDER BY id DESC LIMIT $4"

static int select_page(const struct call *call, int64_t before, int64_t limit, json_t **rows,
                       struct error *err)
{
    const struct caller *caller = call->caller;
    bool admin = caller_may(caller, ACCESS_ADMIN);
    const char *statement = caller_may(caller, ACCESS_OPERATOR) ? SELECT_ENTRIES("$1 IS NOT NULL")
                            : admin                             ? SELECT_ENTRIES("tenant_id = $1")
                                    : SELECT_ENTRIES("user_id = $1 AND +tenant_id = $5");
    return sql_search(rows, err, statement, "[sOIIs]", admin ? caller->tenant_id : caller->user_id,
                      call->arguments, (json_int_t)(before ?: INT64_MAX), (json_int_t)limit,
                      caller->tenant_id);
}

static int64_t last_id(const json_t *rows)
{
    return json_get_integer(json_array_get(rows, json_array_size(rows) - 1), "id");
}

/* Stored times compare as text. */
static int normalize_time(json_t *filters, const char *name, struct error *err)
{
    const char *text = json_get_text(filters, name);
    struct timespec time;
    if (text && !timestamp_parse(text, &time))
        return error_set(err, EINVAL, "\"%s\" must be like 2030-01-31 or 2030-01-31T12:00:00Z",
                         name);
    if (text)
        json_set_text(filters, name, timestamp_of(time).text);
    return 0;
}

static int prepare_search(struct call *call, struct error *err)
{
    const char *name = json_get_text(call->arguments, "sandbox") ?: call->client->pinned;
    owned_sandbox struct sandbox named = { 0 };
    if (name && !text_after(name, SANDBOX_ID_PREFIX) &&
        sandboxes_find_by_name(call->caller->user_id, name, &named, err) < 0)
        return error_result(err);
    if (name)
        json_set_text(call->arguments, "sandbox", named.id ?: name);

    owned_buffer struct buffer unused = { 0 };
    if (normalize_time(call->arguments, "since", err) < 0 ||
        normalize_time(call->arguments, "until", err) < 0)
        return error_result(err);
    return clerk_ask(&unused, err);
}

int audit_list(struct call *call, json_t *result, struct error *err)
{
    size_t limit = (size_t)json_get_integer(call->arguments, "limit");
    json_auto_t *rows = NULL;
    if (prepare_search(call, err) < 0 ||
        select_page(call, json_get_integer(call->arguments, "cursor"), (int64_t)limit + 1, &rows,
                    err) < 0)
        return error_result(err);

    if (json_array_remove(rows, limit) == 0)
        json_set_integer(result, "nextCursor", last_id(rows));
    return json_object_set(result, "entries", rows);
}

int audit_export(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    if (prepare_search(call, err) < 0)
        return error_result(err);
    http_start(call->client->http, 200, "application/x-ndjson");

    for (int64_t before = INT64_MAX; before > 0;) {
        json_auto_t *rows = NULL;
        if (call_check(call, err) < 0 || select_page(call, before, EXPORT_PAGE, &rows, err) < 0)
            return error_result(err);

        owned_buffer struct buffer lines = { 0 };
        for (size_t i = 0; i < json_array_size(rows); i++) {
            json_add(&lines, json_array_get(rows, i));
            buffer_end_line(&lines);
        }
        if (lines.size && http_write(call->client->http, lines.data, lines.size, err) < 0)
            return error_result(err);
        before = last_id(rows);
    }
    return 0;
}
