#include "root/jailed/backup/save.h"

#include <sys/file.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/backup.h"
#include "proto/errors.h"
#include "proto/images.h"
#include "proto/key.h"
#include "proto/layout.h"
#include "proto/rootless.h"
#include "proto/version.h"
#include "root/jailed/backup/database.h"
#include "root/jailed/backup/format.h"
#include "root/jailed/backup/writer.h"
#include "store/history/copy.h"
#include "store/history/names.h"

#define HISTORY_COPY "scratch/history.db"

struct backup {
    const struct backup_job *job;
    struct writer writer;
    json_t *layers; /* the ids of those that are held, as keys */
    json_t *builds; /* for the id of each that is needed, whether it is there */

    /* The history of the sandbox that is being saved. */
    struct held_store {
        char path[sizeof(BACKUP_HISTORIES "/.db") + sizeof(struct store_name)];
        sqlite3 *database;
    } * stores;
    size_t store_count;
};

/*
 * Returns the reply's `changed`. EAGAIN, then and from then on, if the server has stopped. Without
 * a server nothing changes, so there is nothing to ask for.
 */
static int ask_supervisor(const struct backup *backup, enum backup_op op, const char *id,
                          const char *tenant, struct error *err)
{
    struct backup_request request = { op };
    struct supervisor_reply reply;
    snprintf(request.id, sizeof(request.id), "%s", id);
    snprintf(request.tenant, sizeof(request.tenant), "%s", tenant);

    if (!backup->job->live)
        return 0;
    if (write_all(STDIN_FILENO, &request, sizeof(request)) < 0 ||
        read(STDIN_FILENO, &reply, sizeof(reply)) != sizeof(reply))
        return error_set(err, EAGAIN, SERVER_CHANGING);
    *err = reply.error;
    return err->code ? error_result(err) : reply.changed != 0;
}

/* The descriptor stays open, and keeps `hutch image prune` away. */
static int hold_build(struct backup *backup, const char *id, struct error *err)
{
    if (json_object_get(backup->builds, id))
        return 0;

    owned_mem char *path = xformat(IMAGE_BUILDS "/%s", id);
    int build = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (build < 0 ? errno != ENOENT : flock(build, LOCK_SH) < 0)
        return error_errno(err, "hold %s/%s", backup->job->image_dir, path);
    json_set_flag(backup->builds, id, build >= 0);
    return 0;
}

static char *layer_path(const char *id)
{
    return xformat("state/layers/%s", id);
}

static int hold_layer(struct backup *backup, const char *id, struct error *err);

/* Holds all that lies beneath the folder of a sandbox or of a layer. */
static int hold_beneath(struct backup *backup, const char *folder, struct error *err)
{
    owned_fd int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 && errno != ENOENT)
        return error_errno(err, "open %s", basename(folder));

    owned_mem char *build = link_read(dir, "image");
    owned_mem char *base = link_read(dir, "base");
    if (!build || !build_id_valid(build))
        return error_set(err, ERROR_LAYER_MISSING, "the files of %s are missing", basename(folder));
    return hold_build(backup, build, err) ?: base ? hold_layer(backup, base, err) : 0;
}

/* ERROR_LAYER_MISSING if it has gone. */
static int hold_layer(struct backup *backup, const char *id, struct error *err)
{
    if (!snapshot_id_valid(id))
        return error_set(err, EINVAL, "\"%.80s\" is not the id of a snapshot", id);
    if (json_object_get(backup->layers, id))
        return 0;

    owned_mem char *folder = layer_path(id);
    if (ask_supervisor(backup, BACKUP_HOLD, id, "", err) < 0 ||
        hold_beneath(backup, folder, err) < 0)
        return error_result(err);
    json_set_flag(backup->layers, id, true);
    return 0;
}

/* Before the files, so that they hold no change that those lack. The next save finds the others. */
static void hold_stores(struct backup *backup, const char *id)
{
    json_auto_t *names = store_names_in(BACKUP_HISTORIES, id);
    backup->stores = xzalloc((json_object_size(names) + 1) * sizeof(struct held_store));
    const char *name;
    json_t *unused;
    json_object_foreach (names, name, unused) {
        struct error cause;
        struct held_store *store = &backup->stores[backup->store_count];
        snprintf(store->path, sizeof(store->path), BACKUP_HISTORIES "/%s.db", name);
        if (history_hold(store->path, &store->database, &cause) == 0)
            backup->store_count++;
        else if (cause.code != ENOENT)
            writer_omit(&backup->writer, "the history of %s: %s", id, cause.text);
    }
}

static void let_stores_go(struct backup *backup)
{
    while (backup->store_count > 0)
        history_let_go(&backup->stores[--backup->store_count].database);
    free(take_ptr(backup->stores));
}

/* After the copy of the files has gone, so that the two need no room at once. */
static int save_store(struct backup *backup, const char *id, struct held_store *store,
                      struct error *err)
{
    struct error cause;
    int status = history_copy(store->database, HISTORY_COPY, backup->job->reserve, &cause);
    history_let_go(&store->database);
    if (status < 0) {
        writer_omit(&backup->writer, "the history of %s: %s", id, cause.text);
        return 0;
    }

    status = writer_add_file(&backup->writer, store->path, HISTORY_COPY, err);
    unlink(HISTORY_COPY);
    return status;
}

/*
 * Takes a sandbox's rows and files at one instant, and gives a folder in which those files stand
 * still; or none, if the sandbox is deleted or not yet made. Returns 1 if a copy was too deep.
 */
static int capture_sandbox(struct backup *backup, const char *id, const char *tenant, char **folder,
                           struct error *err)
{
    if (!sandbox_id_valid(id) || !tenant_id_valid(tenant))
        return error_set(err, EINVAL, "its row is damaged");

    /* Workers hold this lock from changing a sandbox's files until they have changed its rows. */
    bool live = backup->job->live;
    owned_mem char *lock_file = xformat("locks/%s", basename(SANDBOX_LOCK_FILE));
    owned_fd int lock = -1;
    if (ask_supervisor(backup, BACKUP_PRECOPY, id, tenant, err) < 0 ||
        (live && (lock = lock_key(lock_file, id, err)) < 0))
        return error_result(err);

    int exists = database_refresh_sandbox(id, err);
    if (exists <= 0)
        return exists;
    hold_stores(backup, id);
    owned_mem char *own = xformat("state/sandboxes/%s", id);
    *folder = live ? xformat("state/trash/%s/" BACKUP_COPY_NAME, backup->job->draft) : xstrdup(own);
    return hold_beneath(backup, own, err) ?: ask_supervisor(backup, BACKUP_COPY, id, tenant, err);
}

/* A sandbox that cannot be captured is left out, so that it costs the others nothing. */
static int save_sandbox(struct backup *backup, const json_t *row, struct error *err)
{
    const char *id = json_get_text(row, "id") ?: "";
    owned_mem char *folder = NULL, *name = xformat("sandboxes/%s", id);
    struct error cause;
    int status = capture_sandbox(backup, id, json_get_text(row, "tenant_id"), &folder, &cause);

    if (status < 0) {
        let_stores_go(backup);
        writer_omit(&backup->writer, "the sandbox %.80s: %s", id,
                    status != -ENOSPC && status != -ERROR_NO_ROOM
                        ? cause.text
                        : "the state folder's disk has no room for a copy of it; "
                          "make room, lower --disk-reserve, or stop the server");
        return database_drop_sandbox(id, err);
    }
    if (status > 0)
        writer_omit_depths(&backup->writer, name);
    status = folder ? writer_add_layer(&backup->writer, name, folder, err) : 0;
    packer_forget_links(&backup->writer.packer);
    return status;
}

/* A new start empties the trash and may replace keys, so this overrides the `status` of work. */
static int discard_copies(const struct backup *backup, int status, struct error *err)
{
    struct error cause;
    if (ask_supervisor(backup, BACKUP_DISCARD, "", "", &cause) >= 0)
        return status;
    *err = cause;
    return error_result(err);
}

static int save_sandboxes(struct backup *backup, struct error *err)
{
    json_auto_t *rows = NULL;
    int status = database_list_sandboxes(&rows, err);
    for (size_t i = 0; i < json_array_size(rows) && status >= 0; i++) {
        const json_t *row = json_array_get(rows, i);
        status = discard_copies(backup, save_sandbox(backup, row, err), err);
        for (size_t held = 0; held < backup->store_count && status >= 0; held++)
            status = save_store(backup, json_get_text(row, "id"), &backup->stores[held], err);
        let_stores_go(backup);
    }
    return status;
}

/* One that has been deleted by now is left out, and so is its row. */
static int hold_snapshots(struct backup *backup, struct error *err)
{
    json_auto_t *rows = NULL;
    if (database_list_snapshots(&rows, err) < 0)
        return error_result(err);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *id = json_get_text(json_array_get(rows, i), "id") ?: "";
        owned_mem char *folder = layer_path(id);
        int status = hold_layer(backup, id, err);
        if (status < 0 && status != -ERROR_LAYER_MISSING)
            return status;
        if (status < 0 && access(folder, F_OK) == 0)
            writer_omit(&backup->writer, "the snapshot %s: %s", id, err->text);
    }
    return 0;
}

static int save_released(struct backup *backup, struct error *err)
{
    json_auto_t *rows = NULL;
    int status = database_match_layers(backup->layers, &rows, err);
    for (size_t i = 0; i < json_array_size(rows) && status == 0; i++) {
        owned_mem char *name = xformat("released/%s", json_get_text(json_array_get(rows, i), "id"));
        status = packer_add_text(&backup->writer.packer, name, "", err);
    }
    return status;
}

/* The database comes last, because each of the others may change its copy. */
static int save_rows(struct backup *backup, struct error *err)
{
    if (database_open(backup->job->live, err) < 0 || save_sandboxes(backup, err) < 0 ||
        hold_snapshots(backup, err) < 0 || save_released(backup, err) < 0 ||
        database_close(err) < 0)
        return error_result(err);
    return writer_add_file(&backup->writer, BACKUP_DATABASE, DATABASE_COPY, err);
}

static int save_revocation(struct writer *writer, const char *key, struct error *err)
{
    owned_mem char *path = xformat(REVOKED_KEY_FORMAT, key);
    const char *name = text_after(path, STATE_DIR "/");
    return access(name, F_OK) < 0 ? 0 : packer_add_text(&writer->packer, name, "", err);
}

static int save_secrets(struct writer *writer, struct error *err)
{
    const char *authority = "state/" CA_FILE_NAME;
    if (writer_add_files(writer, "secrets", err) < 0 ||
        save_revocation(writer, OPERATOR_KEY_NAME, err) < 0 ||
        save_revocation(writer, AGENT_KEY_NAME, err) < 0)
        return error_result(err);
    return access(authority, F_OK) < 0 ? 0 : writer_add_file(writer, CA_FILE_NAME, authority, err);
}

/* The holds end if the server stops. A layer is renamed before it is removed, so that would show.
 */
static int save_layers(struct backup *backup, struct error *err)
{
    const char *id;
    json_t *unused;
    json_object_foreach (backup->layers, id, unused) {
        owned_mem char *folder = layer_path(id);
        int status = writer_add_layer(&backup->writer, text_after(folder, "state/"), folder, err);
        if (access(folder, F_OK) < 0)
            return error_set(err, EAGAIN, SERVER_CHANGING);
        if (status < 0)
            return status;
    }
    packer_forget_links(&backup->writer.packer);
    return 0;
}

static int save_builds(struct backup *backup, struct error *err)
{
    const char *id;
    json_t *is_there;
    json_object_foreach (backup->builds, id, is_there) {
        owned_mem char *folder = xformat(IMAGE_BUILDS "/%s", id);
        if (!json_is_true(is_there))
            writer_omit(&backup->writer, "%s/%s, which is not there; see --image-dir",
                        backup->job->image_dir, folder);
        else if (writer_add_build(&backup->writer, folder, err) < 0)
            return error_result(err);
    }
    return 0;
}

/* For each build that is needed, the names that stand for it. */
static json_t *describe_builds(const struct backup *backup)
{
    json_t *builds = json_object(), *unused;
    const char *id;
    json_object_foreach (backup->builds, id, unused)
        json_object_set_new(builds, id, json_array());

    owned_dir DIR *images = opendir("images");
    for (struct dirent *entry; images && (entry = dir_next(images));) {
        owned_mem char *build = images_find("images", entry->d_name);
        json_array_append_new(json_object_get(builds, build), json_string(entry->d_name));
    }
    return builds;
}

int save_run(const struct jail *jail, struct error *err)
{
    struct backup backup = { jail->data, .layers = json_object(), .builds = json_object() };
    struct writer *writer = &backup.writer;

    json_t *manifest = json_pack("{si si sb ss ss}", "format", BACKUP_FORMAT, "stateFormat",
                                 STATE_FORMAT, "rootless", is_rootless(), "hutch", HUTCH_VERSION,
                                 "createdAt", timestamp_now().text);
    if (writer_open(writer, err) < 0 || writer_add_json(writer, BACKUP_MANIFEST, manifest, err) < 0)
        return error_result(err);

    int status = save_rows(&backup, err) ?: save_secrets(writer, err);
    if (discard_copies(&backup, status, err) < 0 || save_layers(&backup, err) < 0 ||
        (backup.job->with_images && save_builds(&backup, err) < 0))
        return error_result(err);

    json_t *summary =
        json_pack("{so sO}", "builds", describe_builds(&backup), "omissions", writer->omissions);
    return writer_add_json(writer, BACKUP_SUMMARY, summary, err) ?: writer_finish(writer, err);
}
