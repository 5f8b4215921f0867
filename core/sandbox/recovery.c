#include "core/sandbox/recovery.h"

#include <sys/stat.h>

#include "core/cluster.h"
#include "core/history/save.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/supervisor.h"
#include "lib/io.h"
#include "lib/log.h"
#include "proto/layout.h"
#include "proto/node.h"
#include "store/history/store.h"
#include "store/sql/sql.h"
#include "store/tables/tenants.h"

/* Between inserting a row and locking it, a live worker holds nothing. */
#define HEAD_START_SECONDS 3

/* When the database's file was last written, copied or moved, before this start. */
static struct timestamp database_changed;

/* Gives the time of each folder, by its id. */
static int list_folders(json_t *folders, struct error *err)
{
    const struct supervisor_request request = { .op = SUPERVISOR_FOLDERS };
    return supervisor_fetch(NULL, &request, folders, err);
}

static int refuse_database(const char *fault, const char *id, struct error *err)
{
    return error_set(err, EEXIST,
                     "the state folder holds %s/%s, but its database %s; put db/ back from a "
                     "backup, or to do without them move all in sandboxes/ and layers/ that the "
                     "database does not know elsewhere",
                     sandbox_id_valid(id) ? "sandboxes" : "layers", id, fault);
}

int recovery_check_database(struct error *err)
{
    /* Nothing tells when PostgreSQL's rows were last put back from a copy. */
    if (!sql_file()) {
        database_changed = timestamp_now();
        return 0;
    }

    struct stat info;
    if (stat(sql_file(), &info) == 0 && info.st_size > 0) {
        database_changed = timestamp_of(info.st_ctim);
        return 0;
    }

    json_auto_t *folders = json_object();
    if (list_folders(folders, err) < 0)
        return error_result(err);
    const char *id = json_object_iter_key(json_object_iter(folders));
    return id ? refuse_database("is missing", id, err) : 0;
}

#define NODE_FILES " UNION ALL SELECT id FROM holdings WHERE node = $2"
#define SELECT_ORPHANS(each, more)                                                                 \
    "SELECT key AS id, value AS made FROM " each "($1) WHERE key NOT IN "                          \
    "(SELECT id FROM sandboxes WHERE node = $2 UNION ALL SELECT id FROM snapshots WHERE node = "   \
    "$2" more ") ORDER BY made"

static int find_orphans(json_t *folders, json_t **orphans, struct error *err)
{
    json_auto_t *first = NULL;
    if (tenants_find(FIRST_TENANT_NAME, &first, err) < 0 ||
        sql_search(orphans, err,
                   sql_variant(SELECT_ORPHANS("json_each", ""),
                               SELECT_ORPHANS("json_each_text", NODE_FILES)),
                   "[Os]", folders, node_name()) < 0)
        return error_result(err);

    const json_t *oldest = json_array_get(*orphans, 0);
    if (oldest && strcmp(json_get_text(oldest, "made"), json_get_text(first, "created_at")) < 0)
        return refuse_database("was made later, and does not know it", json_get_text(oldest, "id"),
                               err);
    return 0;
}

/* A layer stays for as long as something is built on it. */
static int remove_orphan(const json_t *orphan, struct error *err)
{
    /* A crash loses a row only from the log. An older folder may mean an older database. */
    const char *id = json_get_text(orphan, "id");
    if (strcmp(json_get_text(orphan, "made"), database_changed.text) < 0)
        return error_set(err, EEXIST,
                         "the database does not know %s, and may be an older copy; its files "
                         "stay until you remove them",
                         id);

    struct supervisor_request request = { 0 };
    if (sandbox_id_valid(id)) {
        request.op = SUPERVISOR_DESTROY;
        SET_NAME(request.sandbox, id);
        SET_NAME(request.tenant, FIRST_TENANT_ID); /* any will do, since it has no cgroup */
    } else {
        request.op = SUPERVISOR_RELEASE;
        SET_NAME(request.snapshot.id, id);
    }
    log_warn("removing the files of %s, which the database does not know", id);
    return supervisor_run(NULL, &request, &(struct supervisor_reply){ 0 }, err);
}

/* A history stays for as long as this node has either the sandbox's files or its row. */
static int remove_orphaned_histories(const json_t *rows, struct error *err)
{
    json_auto_t *known = json_object();
    json_auto_t *stores = history_stores(NULL);
    if (list_folders(known, err) < 0)
        return error_result(err);
    each_sandbox (sandbox, rows)
        json_set_flag(known, sandbox.id, true);

    const char *store;
    json_t *unused;
    json_object_foreach (stores, store, unused) {
        const struct store_name id = store_name_sandbox(store);
        if (!json_object_get(known, id.text))
            history_delete(id.text);
    }
    return 0;
}

/* A row without files is kept, because its operator may yet put them back. */
static int reconcile_sandbox(struct sandbox *sandbox, const json_t *folders, struct error *err)
{
    if (lifecycle_is_transient(sandbox))
        return lifecycle_advance(sandbox, SANDBOX_DELETE, NULL, err);
    if (json_object_get(folders, sandbox->id))
        return 0;

    log_warn("the files of %s are missing from the state folder", sandbox->id);
    return sandboxes_set_state(sandbox, SANDBOX_FAILED,
                               "its files were missing from the state folder", err);
}

int recovery_claim_database(struct error *err)
{
    json_auto_t *folders = json_object();
    if (sql_file())
        return 0;
    return list_folders(folders, err) ?: cluster->join(folders, err);
}

int recovery_reconcile(struct error *err)
{
    json_auto_t *folders = json_object();
    json_auto_t *orphans = NULL;
    json_auto_t *rows = NULL;
    if (list_folders(folders, err) < 0 || find_orphans(folders, &orphans, err) < 0 ||
        sandboxes_mark_all_stopped("the server was restarted", err) < 0 ||
        sandboxes_of_node(node_name(), &rows, err) < 0)
        return error_result(err);

    for (size_t i = 0; i < json_array_size(orphans); i++) {
        if (remove_orphan(json_array_get(orphans, i), err) < 0)
            log_warn("%s", err->text);
    }
    each_sandbox (sandbox, rows) {
        if (reconcile_sandbox(&sandbox, folders, err) < 0)
            log_warn("cannot recover %s: %s", sandbox.id, err->text);
    }
    return remove_orphaned_histories(rows, err);
}

static int finish(struct sandbox *sandbox, struct error *err)
{
    if (lifecycle_is_transient(sandbox))
        return lifecycle_settle(sandbox, err);
    owned_fd int lock = lifecycle_lock(sandbox, err);
    return lock < 0 ? lock : sandboxes_set_starting(sandbox, false, err);
}

int recovery_finish_abandoned(struct error *err)
{
    json_auto_t *rows = NULL;
    struct timestamp newest = timestamp_of((struct timespec){ time(NULL) - HEAD_START_SECONDS });
    int status = sandboxes_unsettled(newest.text, &rows, err);

    each_sandbox (sandbox, rows) {
        if (!lifecycle_is_busy(&sandbox) && finish(&sandbox, err) < 0 && err->code != ENOENT)
            log_warn("cannot finish the work on %s: %s", sandbox.id, err->text);
    }
    return status;
}
