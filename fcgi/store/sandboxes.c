#include "fcgi/store/sandboxes.h"

#include "fcgi/store/sql.h"
#include "lib/clock.h"
#include "lib/random.h"
#include "lib/text.h"

const char *const sandbox_state_names[] = {
    [SANDBOX_CREATING] = "creating", [SANDBOX_RUNNING] = "running",   [SANDBOX_STOPPED] = "stopped",
    [SANDBOX_FAILED] = "failed",     [SANDBOX_DELETING] = "deleting", [SANDBOX_GONE] = NULL,
};

void sandbox_free(struct sandbox *sandbox)
{
    json_decref(sandbox->row);
    json_decref(sandbox->settings);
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
        .reason = json_get_text(row, "reason"),
        .created_at = json_get_text(row, "created_at"),
        .settings = json_loads(json_get_text(row, "settings"), 0, NULL),
    };
    while (sandbox->state < SANDBOX_GONE &&
           !text_equal(sandbox_state_names[sandbox->state], json_get_text(row, "state")))
        sandbox->state++;
}

int sandboxes_find(const char *owner, const char *id_or_name, struct sandbox *sandbox,
                   struct error *err)
{
    const char *statement = text_after(id_or_name, SANDBOX_ID_PREFIX)
                                ? "SELECT * FROM sandboxes WHERE user_id = $1 AND id = $2"
                                : "SELECT * FROM sandboxes WHERE user_id = $1 AND name = $2";
    json_auto_t *rows = NULL;
    if (sql_select(&rows, err, statement, "[ss]", owner, id_or_name) < 0)
        return error_result(err);
    if (json_array_size(rows) == 0)
        return error_set(err, ENOENT, "there is no sandbox \"%s\"; sandbox_list shows yours",
                         id_or_name);

    sandbox_from_row(json_array_get(rows, 0), sandbox);
    return 0;
}

int sandboxes_select(const char *owner, json_t **rows, struct error *err)
{
    if (!owner)
        return sql_select(rows, err,
                          "SELECT * FROM sandboxes WHERE state IN ('creating', 'deleting')", "[]");
    return sql_select(rows, err,
                      "SELECT * FROM sandboxes WHERE user_id = $1 ORDER BY created_at, id", "[s]",
                      owner);
}

int sandboxes_insert(const char *owner, const char *name, const json_t *settings,
                     struct sandbox *sandbox, struct error *err)
{
    char id[SANDBOX_ID_SIZE];
    random_name(id, sizeof(id), SANDBOX_ID_PREFIX);

    owned_buffer struct buffer text = { 0 };
    json_add(&text, settings);

    int status =
        sql_change(err,
                   "INSERT INTO sandboxes (id, user_id, name, state, settings, created_at) "
                   "VALUES ($1, $2, $3, 'creating', $4, $5)",
                   "[sssss]", id, owner, name ?: id, text.data, timestamp_now().text);
    if (status == -EEXIST)
        return error_set(err, EEXIST,
                         "you already have a sandbox named \"%s\"; use it, or choose "
                         "another name",
                         name ?: id);
    return status < 0 ? status : sandboxes_find(owner, id, sandbox, err);
}

int sandboxes_set_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
                        struct error *err)
{
    json_auto_t *text = reason ? json_lossy(reason, strlen(reason)) : json_null();

    int status = state == SANDBOX_GONE
                     ? sql_change(err, "DELETE FROM sandboxes WHERE id = $1", "[s]", sandbox->id)
                     : sql_change(err, "UPDATE sandboxes SET state = $2, reason = $3 WHERE id = $1",
                                  "[ssO]", sandbox->id, sandbox_state_names[state], text);
    if (status < 0)
        return status;

    json_object_set(sandbox->row, "reason", text);
    sandbox->reason = json_text(text);
    sandbox->state = state;
    return 0;
}

int sandboxes_mark_all_stopped(const char *reason, struct error *err)
{
    return sql_change(err,
                      "UPDATE sandboxes SET state = 'stopped', reason = $1 WHERE state = 'running'",
                      "[s]", reason);
}
