#include "store/tables/snapshots.h"

#include "lib/clock.h"
#include "proto/node.h"
#include "store/sql/sql.h"

#define SELECT_READY                                                                               \
    "SELECT snapshots.*, users.name AS user_name FROM snapshots "                                  \
    "JOIN users ON users.id = user_id WHERE +state = 'ready' "
#define DROP_READY "UPDATE snapshots SET state = 'deleting' WHERE +state = 'ready' "
/* A checkpoint that nobody has named, on the node $1. */
#define IS_SPARE                                                                                   \
    "(tied_to IS NOT NULL AND kind = 'checkpoint' AND +state IN ('ready', 'deleting') AND node = " \
    "$1) "

int snapshots_not_found(const char *id_or_name, struct error *err)
{
    return error_set(err, ENOENT, "there is no snapshot \"%s\"; snapshot_list shows yours",
                     id_or_name);
}

int snapshots_find_by_id(const char *id, json_t **row, struct error *err)
{
    int status = sql_find(row, err, SELECT_READY "AND snapshots.id = $1", "[s]", id);
    return status == -ENOENT ? snapshots_not_found(id, err) : status;
}

int snapshots_select_named(const char *owner, const char *name, json_t **rows, struct error *err)
{
    return sql_select(rows, err,
                      SELECT_READY
                      "AND number IN (SELECT MAX(number) FROM snapshots WHERE user_id = $1 "
                      "AND name = $2 AND state = 'ready' GROUP BY sandbox_id) ORDER BY number",
                      "[ss]", owner, name);
}

int snapshots_person_has_name(const char *owner, const char *name, struct error *err)
{
    json_auto_t *rows = NULL;
    return sql_select(&rows, err,
                      SELECT_READY "AND user_id = $1 AND snapshots.name = $2 "
                                   "AND agent_key IS NULL LIMIT 1",
                      "[ss]", owner, name)
               ?: json_array_size(rows) > 0;
}

int snapshots_find_latest(const char *sandbox, json_t **row, struct error *err)
{
    int status = sql_find(row, err, SELECT_READY "AND sandbox_id = $1 ORDER BY number DESC LIMIT 1",
                          "[s]", sandbox);
    return status == -ENOENT ? 0 : status;
}

int snapshots_select(const struct snapshot_filter *filter, json_t **rows, struct error *err)
{
    /* Both engines have replace(), which here asks whether the text of `reach` has the id. */
    return sql_search(rows, err,
                      "SELECT * FROM (" SELECT_READY "AND snapshots.tenant_id = $1 "
                      "AND (user_id = $2 OR $2 IS NULL OR shared <> 0) "
                      "AND (sandbox_id = $3 OR $3 IS NULL) "
                      "AND (replace($5, sandbox_id, '') <> $5 OR agent_key = $6 OR $5 IS NULL) "
                      "ORDER BY number DESC LIMIT $4) AS newest ORDER BY number",
                      "[s s? s? I O? s?]", filter->tenant_id, filter->viewer, filter->sandbox,
                      (json_int_t)filter->limit, filter->reach, filter->key_id);
}

int snapshots_select_checkpoints(const char *sandbox, json_t **rows, struct error *err)
{
    return sql_select(rows, err,
                      "SELECT id, details FROM snapshots WHERE tied_to = $1 "
                      "AND kind = 'checkpoint' AND +state = 'ready' ORDER BY number",
                      "[s]", sandbox);
}

int64_t snapshots_count_kept(const char *user_id, const char *tenant_id, struct error *err)
{
    json_auto_t *row = NULL;
    return sql_find(
               &row, err,
               "SELECT count(*) AS count FROM snapshots WHERE (user_id = $1 OR tenant_id = $2) "
               "AND +state IN ('creating', 'ready') AND +tied_to IS NULL",
               "[s? s?]", user_id, tenant_id)
               ?: json_get_integer(row, "count");
}

int snapshots_in_state(const char *state, const char *tenant_id, json_t **rows, struct error *err)
{
    return sql_select(rows, err,
                      "SELECT id, previous FROM snapshots "
                      "WHERE state = $1 AND (tenant_id = $2 OR $2 IS NULL) AND node = $3",
                      "[s s? s]", state, tenant_id, node_name());
}

int snapshots_find_origin(const char *id, json_t **row, struct error *err)
{
    return sql_find(row, err, "SELECT sandbox_id FROM snapshots WHERE id = $1", "[s]", id);
}

int snapshots_find_node(const char *id, json_t **row, struct error *err)
{
    return sql_find(row, err,
                    "SELECT node, node_address, node_lost FROM snapshots JOIN nodes USING (node) "
                    "WHERE id = $1",
                    "[s]", id);
}

int snapshots_select_movable(json_t **rows, struct error *err)
{
    return sql_search(
        rows, err,
        "SELECT snapshots.id, previous, tenant_id, tenants.settings AS tenant_settings, "
        "sandboxes.node AS sandbox_node FROM snapshots "
        "JOIN tenants ON tenants.id = tenant_id "
        "LEFT JOIN sandboxes ON sandboxes.id = COALESCE(tied_to, sandbox_id) "
        "WHERE snapshots.node = $1 AND snapshots.state = 'ready' ORDER BY number",
        "[s]", node_name());
}

int snapshots_sum_usage(const char *user_id, struct snapshot_usage *usage, struct error *err)
{
    json_auto_t *row = NULL;
    if (sql_find(&row, err,
                 "SELECT (SELECT SUM(size) FROM snapshots WHERE " IS_SPARE ") AS checkpoints, "
                 "SUM(size) FILTER (WHERE NOT " IS_SPARE ") AS kept, "
                 "SUM(size) FILTER (WHERE kind = 'restore') AS replaced, "
                 "count(*) FILTER (WHERE kind = 'import' AND state = 'creating') AS imports "
                 "FROM snapshots WHERE node = $1 AND user_id = $2",
                 "[s s?]", node_name(), user_id) < 0)
        return error_result(err);

    *usage = (struct snapshot_usage){ json_get_integer(row, "kept"),
                                      json_get_integer(row, "checkpoints"),
                                      json_get_integer(row, "replaced"),
                                      json_get_integer(row, "imports") };
    return 0;
}

int snapshots_insert(const struct new_snapshot *snapshot, struct error *err)
{
    return sql_change(
        err,
        "INSERT INTO snapshots (id, tenant_id, user_id, kind, sandbox_id, name, "
        "tied_to, previous, details, created_at, node, agent_key, restrictions, state) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, COALESCE($9, '{}'), $10, $11, $12, $13, "
        "'creating')",
        "[ssss s?s?s?s? O? ss s? O?]", snapshot->id, snapshot->tenant_id, snapshot->owner,
        snapshot->kind, snapshot->sandbox, snapshot->name, snapshot->tied_to, snapshot->previous,
        snapshot->details, timestamp_now().text, node_name(), snapshot->agent_key,
        snapshot->restrictions);
}

int snapshots_mark_ready(const char *id, const struct supervisor_reply *layer, struct error *err)
{
    return sql_change(err,
                      "UPDATE snapshots SET state = 'ready', image = $2, size = size + $3, "
                      "total = NULLIF($4, 0) WHERE id = $1 AND state = 'creating'",
                      "[ssII]", id, layer->image, (json_int_t)layer->disk,
                      (json_int_t)layer->total);
}

int snapshots_is_in_state(const char *id, const char *state, struct error *err)
{
    json_auto_t *rows = NULL;
    return sql_select(&rows, err, "SELECT id FROM snapshots WHERE id = $1 AND +state = $2", "[ss]",
                      id, state)
               ?: json_array_size(rows) > 0;
}

int snapshots_set_state(const char *id, const char *from, const char *to, struct error *err)
{
    return sql_change(err, "UPDATE snapshots SET state = $3 WHERE id = $1 AND state = $2", "[sss]",
                      id, from, to);
}

int snapshots_update(const char *id, const json_t *name, const json_t *shared, bool by_person,
                     struct error *err)
{
    return sql_change(
        err,
        "UPDATE snapshots SET name = COALESCE($2, name), shared = COALESCE($3, "
        "shared), "
        "tied_to = CASE WHEN $2 IS NULL AND COALESCE($3, shared) = 0 THEN tied_to END, "
        "agent_key = CASE WHEN $4 = 0 THEN agent_key END WHERE id = $1",
        "[s O? o? i]", id, name, shared ? json_integer(json_is_true(shared)) : NULL, by_person);
}

int snapshots_tie(const char *id, const char *sandbox, struct error *err)
{
    return sql_change(err, "UPDATE snapshots SET tied_to = $2 WHERE id = $1 AND name IS NULL",
                      "[ss]", id, sandbox);
}

int snapshots_forget(const char *id, struct error *err)
{
    if (sql_change(err,
                   "UPDATE snapshots SET previous = gone.previous, size = MAX(snapshots.size, MIN("
                   "snapshots.size + gone.size, COALESCE(snapshots.total, snapshots.size + "
                   "gone.size))) FROM (SELECT * FROM snapshots WHERE id = $1) AS gone "
                   "WHERE snapshots.previous = $1",
                   "[s]", id) < 0)
        return error_result(err);
    return sql_change(err, "DELETE FROM snapshots WHERE id = $1", "[s]", id);
}

int snapshots_drop_tied(const char *sandbox, struct error *err)
{
    return sql_change(err, DROP_READY "AND tied_to = $1", "[s]", sandbox);
}

int snapshots_drop_checkpoint(const char *id, struct error *err)
{
    return sql_change(err, DROP_READY "AND id = $1 AND tied_to IS NOT NULL", "[s]", id);
}

int snapshots_drop_old_checkpoints(const char *sandbox, int64_t kept, struct error *err)
{
    return sql_change(err,
                      DROP_READY "AND number IN (SELECT number FROM snapshots WHERE tied_to = $1 "
                                 "AND kind = 'checkpoint' AND +state = 'ready' "
                                 "ORDER BY number DESC LIMIT 2147483647 OFFSET $2)",
                      "[sI]", sandbox, (json_int_t)kept);
}

int64_t snapshots_most_spare(struct error *err)
{
    json_auto_t *row = NULL;
    return sql_find(&row, err,
                    "SELECT MAX(held) AS most FROM (SELECT SUM(size) AS held FROM snapshots "
                    "WHERE " IS_SPARE "GROUP BY user_id) AS users",
                    "[s]", node_name())
               ?: json_get_integer(row, "most");
}

int snapshots_drop_spare_checkpoint(json_t **row, struct error *err)
{
    json_auto_t *rows = NULL;
    if (sql_change_returning(&rows, err,
                             "UPDATE snapshots SET state = 'deleting' WHERE " IS_SPARE
                             "AND number = ("
                             "  SELECT MIN(number) FROM snapshots WHERE " IS_SPARE "AND user_id = ("
                             "    SELECT user_id FROM snapshots WHERE " IS_SPARE
                             "    GROUP BY user_id ORDER BY SUM(size) DESC LIMIT 1) "
                             "  GROUP BY tied_to ORDER BY SUM(size) DESC LIMIT 1) "
                             "RETURNING id, tenant_id, tied_to",
                             "[s]", node_name()) < 0)
        return error_result(err);
    *row = json_incref(json_array_get(rows, 0));
    return 0;
}

int snapshots_drop_orphans(struct error *err)
{
    return sql_change(err,
                      DROP_READY
                      "AND (user_id NOT IN (SELECT id FROM users) OR (tied_to IS NOT NULL "
                      "AND tied_to NOT IN (SELECT id FROM sandboxes)))",
                      "[]");
}

bool snapshot_layer_is_collected(const char *id)
{
    owned_mem char *marker = xformat(RELEASED_DIR "/%s", id);
    return access(marker, F_OK) < 0 && errno == ENOENT;
}

int snapshots_forget_if_collected(const char *id, struct error *err)
{
    return snapshot_layer_is_collected(id) && snapshots_forget(id, err) < 0 ? error_result(err) : 0;
}

int snapshots_forget_collected(const char *tenant_id, struct error *err)
{
    json_auto_t *rows = NULL;
    int status = snapshots_in_state("released", tenant_id, &rows, err);
    for (size_t i = 0; i < json_array_size(rows) && status == 0; i++)
        status = snapshots_forget_if_collected(json_get_text(json_array_get(rows, i), "id"), err);
    return status;
}
