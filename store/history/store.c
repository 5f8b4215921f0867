#include "store/history/store.h"

#include <pthread.h>

#include "lib/io.h"
#include "lib/log.h"
#include "proto/history_due.h"
#include "proto/space.h"

#define BUSY_TIMEOUT_MS 5000
#define LOCK_POLL_MS 10
#define STEPS_BETWEEN_CLOCKS 10000
#define DAMAGED ".db.damaged"
#define DRAFT ".db.draft"

/* Versions are as in version.h. Paths are text, but any bytes. */
static const char tables[] =
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER, "
    "  source TEXT, details TEXT, merged INTEGER DEFAULT 1, added INTEGER, modified INTEGER, "
    "  deleted INTEGER, only_appends INTEGER, first_paths TEXT);"
    "CREATE TABLE changes (entry INTEGER, path TEXT, before BLOB, after BLOB, by_host INTEGER, "
    "  appends INTEGER, PRIMARY KEY (entry, path)) WITHOUT ROWID;"
    "CREATE INDEX changes_by_path ON changes (path, entry);"
    /* `origin` is what the path was before its first change, and NULL until then. */
    "CREATE TABLE files (path TEXT PRIMARY KEY, version BLOB, stamp INTEGER, origin BLOB) "
    "  WITHOUT ROWID;"
    /* Content of more than one chunk has no `data`, but parts. `size` is what it added. */
    "CREATE TABLE contents (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, size INTEGER, "
    "  data BLOB);"
    "CREATE TABLE parts (content INTEGER, position INTEGER, chunk INTEGER, "
    "  PRIMARY KEY (content, position)) WITHOUT ROWID;"
    "CREATE TABLE pins (snapshot TEXT PRIMARY KEY, entry INTEGER) WITHOUT ROWID;"
    "CREATE INDEX pins_by_entry ON pins (entry);"
    /* One row: struct save_state, and how things stood when retention last ran. */
    "CREATE TABLE state (cursor TEXT, started INTEGER, ignores_base INTEGER, open_entry INTEGER, "
    "  promised INTEGER, size_limit INTEGER, kept_time INTEGER, kept_size INTEGER, "
    "  compactions INTEGER DEFAULT 0);"
    "INSERT INTO state (kept_time) VALUES (unixepoch());";

static const char *folder = HISTORY_DIR, *lock_folder = WORKER_DIR;

void store_use_folder(const char *path)
{
    folder = lock_folder = path;
}

static char *path_with(const char *store, const char *suffix)
{
    return xformat("%s/%s%s", folder, store, suffix);
}

/* -1 if there is no such file. */
static int64_t size_of(const char *store, const char *suffix)
{
    struct stat info;
    owned_mem char *path = path_with(store, suffix);
    return stat(path, &info) == 0 ? info.st_size : -1;
}

static void remove_file(const char *store, const char *suffix)
{
    owned_mem char *path = path_with(store, suffix);
    unlink(path);
}

static const char *const suffixes[] = {
    ".db", ".db-wal", ".db-shm", ".db-journal", DAMAGED, DRAFT
};

char *history_file(const char *store)
{
    return path_with(store, ".db");
}

char *history_draft_file(const char *store)
{
    return path_with(store, DRAFT);
}

bool history_exists(const char *store)
{
    return size_of(store, ".db") >= 0;
}

bool history_was_damaged(const char *store)
{
    return size_of(store, DAMAGED) >= 0;
}

uint64_t history_size(const char *store)
{
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        int64_t size = size_of(store, suffixes[i]);
        total += size > 0 ? (uint64_t)size : 0;
    }
    return total;
}

time_t history_written_at(const char *store)
{
    struct stat file, log;
    owned_mem char *path = history_file(store), *log_path = path_with(store, ".db-wal");
    if (stat(path, &file) < 0)
        return 0;
    /* A reader may make an empty log. */
    bool has_log = stat(log_path, &log) == 0 && log.st_size > 0;
    return has_log && log.st_mtime > file.st_mtime ? log.st_mtime : file.st_mtime;
}

json_t *history_stores(const char *sandbox)
{
    return store_names_in(folder, sandbox);
}

uint64_t history_total_size(const char *sandbox)
{
    uint64_t total = 0;
    json_auto_t *stores = history_stores(sandbox);
    const char *store;
    json_t *unused;
    json_object_foreach (stores, store, unused)
        total += history_size(store);
    return total;
}

int history_lock(const char *store, int64_t deadline, struct error *err)
{
    owned_mem char *path = xformat("%s/history.lock", lock_folder);
    for (;; sleep_ms(LOCK_POLL_MS)) {
        int lock = lock_key_at_once(path, store_name_sandbox(store).text, err);
        if (lock != -EAGAIN)
            return lock;
        if (clock_ms() >= deadline)
            return error_set(err, EAGAIN, "the sandbox's history is still being saved");
    }
}

void history_remove(const char *store)
{
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        remove_file(store, suffixes[i]);
}

static void note_failure(struct history *history, int code)
{
    struct error *failure = &history->failure;
    if (failure->code)
        return;
    /* While it opens, SQLITE_ERROR means a strange header or a missing table. */
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB ||
        (code == SQLITE_ERROR && !history->is_open))
        error_format(failure, EUCLEAN,
                     "the sandbox's history was damaged (%s), so it has been set aside and begins "
                     "again",
                     sqlite3_errmsg(history->database));
    else if (code == SQLITE_INTERRUPT)
        error_format(failure, ETIMEDOUT, "the sandbox's changes took too long to save");
    else if (code == SQLITE_FULL)
        error_format(failure, ENOSPC, "the server's disk is full; its operator must make room");
    else
        error_format(failure, EIO, "the sandbox's history: %s", sqlite3_errmsg(history->database));
}

int store_check(const struct history *history, struct error *err)
{
    if (!history->failure.code)
        return 0;
    *err = history->failure;
    return error_result(err);
}

static int is_overdue(void *history)
{
    return clock_ms() > ((struct history *)history)->deadline;
}

/* SQLite counts a statement's steps over all its runs, so many short queries are stopped too. */
void history_set_deadline(struct history *history, int64_t deadline)
{
    history->deadline = deadline;
    sqlite3_progress_handler(history->database, STEPS_BETWEEN_CLOCKS,
                             deadline == NO_DEADLINE ? NULL : is_overdue, history);
}

static void execute(struct history *history, const char *script)
{
    int code = history->failure.code ? 0 : sqlite3_exec(history->database, script, 0, 0, 0);
    if (code != SQLITE_OK)
        note_failure(history, code);
}

/* A statement that is in the middle of its rows is prepared a second time. */
static sqlite3_stmt *prepare(struct history *history, const char *text)
{
    for (size_t i = 0; i < history->prepared_count; i++) {
        if (history->prepared[i].text == text && !sqlite3_stmt_busy(history->prepared[i].statement))
            return history->prepared[i].statement;
    }

    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(history->database, text, -1, &statement, NULL);
    if (code != SQLITE_OK) {
        note_failure(history, code);
        return NULL;
    }
    history->prepared =
        xrealloc(history->prepared, (history->prepared_count + 1) * sizeof(struct prepared));
    history->prepared[history->prepared_count++] = (struct prepared){ text, statement };
    return statement;
}

static void bind_version(sqlite3_stmt *query, int position, const struct saved_version *version)
{
    if (!version) {
        sqlite3_bind_null(query, position);
        return;
    }
    struct packed_version packed = saved_version_pack(version);
    sqlite3_bind_blob(query, position, packed.bytes, packed.size, SQLITE_TRANSIENT);
}

static sqlite3_stmt *start_query(struct history *history, const char *text, const char *types,
                                 va_list values)
{
    sqlite3_stmt *query = history->failure.code ? NULL : prepare(history, text);
    /* A walk's query has run to its end while its last visitor may still start the same one. */
    sqlite3_reset(query);
    for (int position = 1; query && *types; types++, position++) {
        if (*types == 'i') {
            sqlite3_bind_int64(query, position, va_arg(values, int64_t));
        } else if (*types == 't') {
            sqlite3_bind_text(query, position, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else if (*types == 'v') {
            bind_version(query, position, va_arg(values, const struct saved_version *));
        } else {
            const void *bytes = va_arg(values, const void *);
            size_t size = *types == 'h' ? CONTENT_HASH_SIZE : va_arg(values, size_t);
            sqlite3_bind_blob(query, position, bytes, (int)size, SQLITE_STATIC);
        }
    }
    return query;
}

sqlite3_stmt *store_query(struct history *history, const char *text, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    sqlite3_stmt *query = start_query(history, text, types, values);
    va_end(values);
    return query;
}

bool store_next(struct history *history, sqlite3_stmt *query)
{
    int code = history->failure.code ? SQLITE_DONE : sqlite3_step(query);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        note_failure(history, code);
    return code == SQLITE_ROW;
}

void store_end_query(sqlite3_stmt **query)
{
    sqlite3_reset(*query);
}

int64_t store_run(struct history *history, const char *text, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    owned_query sqlite3_stmt *query = start_query(history, text, types, values);
    va_end(values);
    return store_next(history, query) ? sqlite3_column_int64(query, 0) : 0;
}

/* A power cut may damage a store that is this new, and then nothing is lost with it. */
static void make_tables(struct history *history)
{
    owned_mem char *script =
        xformat("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; "
                "PRAGMA journal_mode = WAL; BEGIN; %s PRAGMA user_version = %d; COMMIT",
                tables, HISTORY_FORMAT);
    execute(history, script);
}

/* A sort that outgrows its memory goes on in a file, and workers can write nowhere else. */
static void choose_temporary_folder(void)
{
    sqlite3_temp_directory = sqlite3_mprintf("%s", folder);
}

static int refuse_missing(struct error *err)
{
    return error_set(err, ENOENT, "the sandbox has no history yet: nothing has changed /workspace");
}

static int connect_to(struct history *history, bool create, struct error *err)
{
    owned_mem char *path = history_file(history->store);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0);
    int code = sqlite3_open_v2(path, &history->database, flags, NULL);
    if (code != SQLITE_OK) {
        note_failure(history, code);
        return create || history_exists(history->store) ? store_check(history, err)
                                                        : refuse_missing(err);
    }

    /* A store may come from a backup, and ours have neither. A trigger could run without end. */
    sqlite3_db_config(history->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(history->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);

    /* Only store_compact() empties the log, so that a small save never waits for the disk. */
    sqlite3_db_config(history->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_wal_autocheckpoint(history->database, 0);
    sqlite3_busy_timeout(history->database, BUSY_TIMEOUT_MS);

    int64_t format = store_run(history, "PRAGMA user_version", "");
    if (store_check(history, err) < 0)
        return error_result(err);
    if (format > HISTORY_FORMAT)
        return error_set(err, EPROTO, "the sandbox's history was written by a newer Hutch");
    if (format == 0 && !create)
        return refuse_missing(err);
    if (format == 0)
        make_tables(history);

    execute(history, "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; "
                     "PRAGMA cache_size = -8192; BEGIN; SELECT 1 FROM state");
    history->is_open = true;
    return store_check(history, err);
}

int store_open(const char *store, bool create, struct history **history, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_temporary_folder);

    *history = xzalloc(sizeof(**history));
    (*history)->store = xstrdup(store);
    if (connect_to(*history, create, err) == 0)
        return 0;
    store_close(take_ptr(*history));
    return error_result(err);
}

/* The empty file says that the sandbox's files may differ from its base. */
static void set_aside(const struct history *history)
{
    int has_moved = false;
    sqlite3_file_control(history->database, NULL, SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved)
        return;

    owned_mem char *path = history_file(history->store);
    owned_mem char *aside = path_with(history->store, DAMAGED);
    log_warn("%s: %s", history->store, history->failure.text);
    remove_file(history->store, ".db-wal");
    remove_file(history->store, ".db-shm");
    if (rename(path, aside) == 0)
        close(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    history_mark_due(store_name_sandbox(history->store).text);
}

void store_close(struct history *history)
{
    if (!history)
        return;
    if (history->failure.code == EUCLEAN)
        set_aside(history);
    for (size_t i = 0; i < history->prepared_count; i++)
        sqlite3_finalize(history->prepared[i].statement);
    sqlite3_close(history->database);
    ZSTD_freeCCtx(history->compressor);
    ZSTD_freeDCtx(history->decompressor);
    free(history->prepared);
    free(history->store);
    free(history);
}

void store_commit(struct history *history)
{
    execute(history, "COMMIT; BEGIN");
}

/* A reader may hold the log, and then a later time empties it. */
static void empty_log(struct history *history)
{
    execute(history, "COMMIT");
    sqlite3_busy_timeout(history->database, 0);
    execute(history, "PRAGMA wal_checkpoint(TRUNCATE); BEGIN");
    sqlite3_busy_timeout(history->database, BUSY_TIMEOUT_MS);
}

void store_compact(struct history *history)
{
    /* Pages move through the log, so a few at a time, for a disk that is nearly full. */
    empty_log(history);
    for (int64_t left = store_run(history, "PRAGMA freelist_count", ""); left > 0; left -= 512) {
        execute(history, "PRAGMA incremental_vacuum(512)");
        empty_log(history);
    }

    /* The first commit to a log waits for the disk, which is better done here than in a call. */
    execute(history, "UPDATE state SET compactions = compactions + 1");
    store_commit(history);
}

uint64_t store_used(struct history *history)
{
    int64_t pages = store_run(history, "PRAGMA page_count", "") -
                    store_run(history, "PRAGMA freelist_count", "");
    return (uint64_t)(pages * store_run(history, "PRAGMA page_size", ""));
}

uint64_t store_log_size(const struct history *history)
{
    int64_t size = size_of(history->store, ".db-wal");
    return size > 0 ? (uint64_t)size : 0;
}

uint64_t store_disk_free(void)
{
    struct statfs disk;
    return statfs(folder, &disk) < 0 ? 0 : space_free(&disk);
}
