#include "store/tables/sandboxes.h"

#include <sys/param.h>

#include "lib/clock.h"
#include "lib/random.h"
#include "lib/text.h"
#include "proto/node.h"
#include "proto/supervisor.h"
#include "store/sql/sql.h"

const char *const sandbox_state_names[] = {
    [SANDBOX_CREATING] = "creating", [SANDBOX_RUNNING] = "running", [SANDBOX_PAUSED] = "paused",
    [SANDBOX_STOPPED] = "stopped",   [SANDBOX_FAILED] = "failed",   [SANDBOX_DELETING] = "deleting",
    [SANDBOX_GONE] = NULL,
};

void sandbox_free(struct sandbox *sandbox)
{
    json_decref(sandbox->row);
    sandbox_settings_free(&sandbox->settings);
    *sandbox = (struct sandbox){ 0 };
}

void sandbox_from_row(json_t *row, struct sandbox *sandbox)
{
    json_incref(row);
    sandbox_free(sandbox);
    *sandbox = (struct sandbox){
        .row = row,
        .id = json_get_text(row, "id"),
        .name = json_get_text(row, "name"),
        .owner = json_get_text(row, "user_id"),
        .user = json_get_text(row, "user_name"),
        .tenant_id = json_get_text(row, "tenant_id"),
        .tenant = json_get_text(row, "tenant_name"),
        .reason = json_get_text(row, "reason"),
        .created_at = json_get_text(row, "created_at"),
        .settings = sandbox_settings_parse(json_get_text(row, "settings")),
    };
    if (!json_object_get(sandbox->settings.values, "history"))
        sandbox->settings.history = true;
    while (sandbox->state < SANDBOX_GONE &&
           !text_equal(sandbox_state_names[sandbox->state], json_get_text(row, "state")))
        sandbox->state++;
}

bool sandbox_from_next(const json_t *rows, size_t *index, struct sandbox *sandbox)
{
    json_t *row = json_array_get(rows, (*index)++);
    if (row)
        sandbox_from_row(row, sandbox);
    return row;
}

struct tenant_settings sandbox_tenant_settings(const struct sandbox *sandbox)
{
    return tenant_settings_parse(json_get_text(sandbox->row, "tenant_settings"));
}

bool sandbox_is_shared_with(const struct sandbox *sandbox, const char *user_id)
{
    return json_object_get(sandbox->settings.shared_with, user_id);
}

bool sandbox_has_processes(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_RUNNING || sandbox->state == SANDBOX_PAUSED;
}

bool sandbox_is_live(const struct sandbox *sandbox)
{
    return (sandbox->state != SANDBOX_STOPPED && sandbox->state != SANDBOX_FAILED) ||
           json_get_integer(sandbox->row, "starting");
}

bool sandbox_is_lost(const struct sandbox *sandbox)
{
    return json_get_integer(sandbox->row, "node_lost") && sandbox->state != SANDBOX_GONE;
}

void sandbox_describe_state(const struct sandbox *sandbox, json_t *into)
{
    bool lost = sandbox_is_lost(sandbox);
    json_set_text(into, "state", lost ? "lost" : sandbox_state_names[sandbox->state] ?: "deleted");
    if (lost || sandbox->reason)
        json_set_text(into, "reason",
                      lost ? "its node does not answer; it comes back with that" : sandbox->reason);
}

json_t *sandbox_audit_entry(const struct sandbox *sandbox, const char *operation)
{
    return json_pack("{ss ss ss ss ss ss ss}", "tenantId", sandbox->tenant_id, "tenant",
                     sandbox->tenant, "userId", sandbox->owner, "user", sandbox->user, "sandbox",
                     sandbox->id, "operation", operation, "outcome", "ok");
}

int sandboxes_not_found(const char *id_or_name, struct error *err)
{
    return error_set(err, ENOENT, "there is no sandbox \"%s\"; sandbox_list shows yours",
                     id_or_name);
}

#define SELECT_SANDBOXES "SELECT * FROM owned_sandboxes "
#define OLDEST_FIRST " ORDER BY created_at, id"

static int find(const char *statement, const char *id_or_name, const char *owner,
                struct sandbox *sandbox, struct error *err)
{
    json_auto_t *row = NULL;
    if (sql_recall(&row, err, statement, id_or_name, owner) < 0)
        return err->code == ENOENT ? sandboxes_not_found(id_or_name, err) : error_result(err);
    sandbox_from_row(row, sandbox);
    return 0;
}

int sandboxes_find_by_id(const char *id, struct sandbox *sandbox, struct error *err)
{
    return find(SELECT_SANDBOXES "WHERE id = $1", id, NULL, sandbox, err);
}

int sandboxes_find_by_name(const char *owner, const char *name, struct sandbox *sandbox,
                           struct error *err)
{
    return find(SELECT_SANDBOXES "WHERE name = $1 AND user_id = $2", name, owner, sandbox, err);
}

int sandboxes_find_by_request(const struct new_sandbox *row, struct sandbox *sandbox,
                              struct error *err)
{
    return find(SELECT_SANDBOXES "WHERE request_key = $1 AND user_id = $2", row->request_key,
                row->owner, sandbox, err);
}

int sandboxes_of_user(const char *owner, json_t **rows, struct error *err)
{
    return sql_select(rows, err, SELECT_SANDBOXES "WHERE user_id = $1" OLDEST_FIRST, "[s]", owner);
}

int sandboxes_of_tenant(const char *tenant_id, json_t **rows, struct error *err)
{
    return sql_select(rows, err, SELECT_SANDBOXES "WHERE tenant_id = $1" OLDEST_FIRST, "[s]",
                      tenant_id);
}

int sandboxes_of_node(const char *node, json_t **rows, struct error *err)
{
    return sql_search(rows, err, SELECT_SANDBOXES "WHERE node = $1" OLDEST_FIRST, "[s]", node);
}

int sandboxes_of_tenant_here(const char *tenant_id, json_t **rows, struct error *err)
{
    return sql_select(rows, err, SELECT_SANDBOXES "WHERE tenant_id = $1 AND node = $2" OLDEST_FIRST,
                      "[ss]", tenant_id, node_name());
}

int sandboxes_unsettled(const char *made_before, json_t **rows, struct error *err)
{
    return sql_select(rows, err,
                      SELECT_SANDBOXES "WHERE (state IN ('creating', 'deleting') OR starting = 1) "
                                       "AND created_at < $1 AND node = $2",
                      "[ss]", made_before, node_name());
}

int sandboxes_expired(json_t **rows, struct error *err)
{
    return sql_select(rows, err, SELECT_SANDBOXES "WHERE expires <= $1 AND node = $2", "[Is]",
                      (json_int_t)time(NULL), node_name());
}

int sandboxes_perhaps_idle(json_t **rows, struct error *err)
{
    return sql_select(rows, err,
                      SELECT_SANDBOXES "WHERE idle_check <= $1 AND state = 'running' AND node = $2",
                      "[Is]", (json_int_t)time(NULL), node_name());
}

#define SIZE_OF_SNAPSHOTS "(SELECT COALESCE(SUM(size), 0) FROM snapshots WHERE tenant_id = $1)"

int sandboxes_sum(const char *tenant_id, json_t **sums, struct error *err)
{
    if (in_cluster())
        return sql_find(sums, err,
                        "SELECT COALESCE(SUM(millicpus), 0) / 1000 AS cpus, "
                        "COALESCE(SUM(memory), 0) AS memory, "
                        "COALESCE(SUM(disk), 0) + " SIZE_OF_SNAPSHOTS " AS disk, "
                        "COALESCE(SUM(running), 0) AS \"maxInstances\" "
                        "FROM loads WHERE tenant_id = $1",
                        "[s]", tenant_id);
    return sql_find(
        sums, err,
        "SELECT COALESCE(SUM(CAST(settings ->> 'cpus' AS NUMERIC)) "
        "FILTER (WHERE live), 0) AS cpus, "
        "COALESCE(SUM(CAST(settings ->> 'memory' AS BIGINT)) "
        "FILTER (WHERE live), 0) AS memory, "
        "COALESCE(SUM(CAST(settings ->> 'disk' AS BIGINT)), 0) + " SIZE_OF_SNAPSHOTS " AS disk, "
        "COUNT(*) FILTER (WHERE live) AS \"maxInstances\" "
        "FROM (SELECT settings, state NOT IN ('stopped', 'failed') OR starting = 1 AS live "
        "FROM owned_sandboxes WHERE tenant_id = $1) AS owned",
        "[s]", tenant_id);
}

static json_int_t expiry_of(const char *created_at, const struct sandbox_settings *settings)
{
    struct timespec created = { 0 };
    timestamp_parse(created_at, &created);
    return settings->ttl ? created.tv_sec + 1 + settings->ttl : 0;
}

/* 0 for never. */
static json_int_t idle_check_of(enum sandbox_state state, const struct sandbox_settings *settings)
{
    int64_t timeout = state == SANDBOX_RUNNING ? settings->idle_timeout : 0;
    return timeout ? time(NULL) + 1 + timeout : 0;
}

static int refuse_name(const char *name, struct error *err)
{
    return error_set(err, EEXIST,
                     "you already have a sandbox named \"%s\"; use it, or choose another name",
                     name);
}

int sandboxes_insert(const struct new_sandbox *row, const char *node, struct sandbox *sandbox,
                     struct error *err)
{
    char id[SANDBOX_ID_SIZE];
    random_name(id, sizeof(id), SANDBOX_ID_PREFIX);
    struct timestamp now = timestamp_now();
    json_auto_t *stored = sandbox_settings_json(row->settings);

    /* A start of the server deletes a row that says "creating", so it need not outlast one. */
    int status =
        sql_draft(err,
                  "INSERT INTO sandboxes (id, user_id, name, state, settings, created_at, expires, "
                  "request_key, request_digest, node) VALUES ($1, $2, $3, 'creating', $4, $5, "
                  "NULLIF($6, 0), $7, "
                  "$8, $9)",
                  "[sssOsI s?s? s]", id, row->owner, row->name ?: id, stored, now.text,
                  expiry_of(now.text, row->settings), row->request_key, row->request_digest, node);
    if (status < 0)
        return status == -EEXIST ? refuse_name(row->name ?: id, err) : status;
    return sandboxes_find_by_id(id, sandbox, err);
}

int sandboxes_update(struct sandbox *sandbox, const char *name,
                     const struct sandbox_settings *settings, struct error *err)
{
    json_auto_t *stored = sandbox_settings_json(settings);
    int status =
        sql_change(err,
                   "UPDATE sandboxes SET name = $2, settings = $3, expires = NULLIF($4, 0), "
                   "idle_check = NULLIF($5, 0) WHERE id = $1",
                   "[ssOII]", sandbox->id, name, stored, expiry_of(sandbox->created_at, settings),
                   idle_check_of(sandbox->state, settings));
    if (status < 0)
        return status == -EEXIST ? refuse_name(name, err) : status;
    return sandboxes_find_by_id(sandbox->id, sandbox, err);
}

int sandboxes_set_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
                        struct error *err)
{
    json_auto_t *text = reason ? json_lossy(reason, strlen(reason)) : json_null();

    int status = state == SANDBOX_GONE
                     ? sql_change(err, "DELETE FROM sandboxes WHERE id = $1", "[s]", sandbox->id)
                     : sql_change(err,
                                  "UPDATE sandboxes SET state = $2, reason = $3, notice = NULL, "
                                  "starting = 0, idle_check = NULLIF($4, 0) WHERE id = $1",
                                  "[ssOI]", sandbox->id, sandbox_state_names[state], text,
                                  idle_check_of(state, &sandbox->settings));
    if (status < 0)
        return status;

    json_auto_t *shared = sandbox->row;
    sandbox->row = json_copy(shared);
    json_object_set(sandbox->row, "reason", text);
    json_object_del(sandbox->row, "starting");
    sandbox->reason = json_text(text);
    sandbox->state = state;
    return 0;
}

int sandboxes_set_restarting(struct sandbox *sandbox, const char *reason, struct error *err)
{
    if (sql_change(err,
                   "UPDATE sandboxes SET state = 'stopped', reason = $2, notice = NULL, "
                   "starting = $3, idle_check = NULL WHERE id = $1",
                   "[ssi]", sandbox->id, reason, sandbox_is_live(sandbox)) < 0)
        return error_result(err);
    return sandboxes_find_by_id(sandbox->id, sandbox, err);
}

int sandboxes_set_starting(const struct sandbox *sandbox, bool starting, struct error *err)
{
    int count = sql_change(err, "UPDATE sandboxes SET starting = $3 WHERE id = $1 AND node = $2",
                           "[ssi]", sandbox->id, node_name(), starting);
    return count == 0 ? sandboxes_not_found(sandbox->id, err) : MIN(count, 0);
}

int sandboxes_put_off_idle_check(const struct sandbox *sandbox, int64_t seconds, struct error *err)
{
    /* Unless a change of its settings has set another meanwhile. */
    int status =
        sql_change(err, "UPDATE sandboxes SET idle_check = $3 WHERE id = $1 AND idle_check = $2",
                   "[sII]", sandbox->id, (json_int_t)json_get_integer(sandbox->row, "idle_check"),
                   (json_int_t)time(NULL) + seconds);
    return status < 0 ? status : 0;
}

int sandboxes_leave_notice(const struct sandbox *sandbox, const char *notice, struct error *err)
{
    return sql_change(err, "UPDATE sandboxes SET notice = $2 WHERE id = $1", "[ss]", sandbox->id,
                      notice);
}

const char *sandboxes_take_notice(const struct sandbox *sandbox)
{
    const char *notice = json_get_text(sandbox->row, "notice");
    struct error ignored;
    return notice && sql_change(&ignored,
                                "UPDATE sandboxes SET notice = NULL WHERE id = $1 AND notice = $2",
                                "[ss]", sandbox->id, notice) > 0
               ? notice
               : NULL;
}

int sandboxes_mark_all_stopped(const char *reason, struct error *err)
{
    return sql_change(err,
                      "UPDATE sandboxes SET state = 'stopped', reason = $1, idle_check = NULL "
                      "WHERE state IN ('running', 'paused') AND node = $2",
                      "[ss]", reason, node_name());
}
