#include "store/history/history.h"

#include <sys/param.h>

#include "lib/pathname.h"
#include "lib/text.h"
#include "store/history/store.h"

const char *const entry_source_names[] = {
    "start", "call", "job", "terminal", "editor", "host", "sandbox", "mixed", NULL,
};

int history_open(const char *store, struct history **history, struct error *err)
{
    return store_open(store, false, history, err);
}

void history_close(struct history **history)
{
    store_close(take_ptr(*history));
}

enum entry_source entry_source_named(const char *name)
{
    enum entry_source source = SOURCE_START;
    while (source < SOURCE_MIXED && !text_equal(entry_source_names[source], name))
        source++;
    return source;
}

void history_entry_free(struct history_entry *entry)
{
    json_decref(entry->details);
    json_decref(entry->first_paths);
    *entry = (struct history_entry){ 0 };
}

/* Returns 0 if there is no such entry. */
static int read_entry(struct history *history, int64_t number, struct history_entry *entry,
                      struct error *err)
{
    owned_query sqlite3_stmt *row = store_query(
        history,
        "SELECT id, (SELECT id FROM entries WHERE number < ?1 ORDER BY number DESC LIMIT 1), time, "
        "source, details, merged, added, modified, deleted, first_paths, only_appends, "
        "NOT EXISTS (SELECT 1 FROM changes WHERE entry = ?1 AND NOT by_host) "
        "FROM entries WHERE number = ?1",
        "i", number);
    history_entry_free(entry);
    if (!store_next(history, row))
        return store_check(history, err);

    *entry = (struct history_entry){
        .number = number,
        .time = sqlite3_column_int64(row, 2),
        .source = entry_source_named(column_text(row, 3)),
        .details = json_loads(column_text(row, 4), JSON_ALLOW_NUL, NULL) ?: json_object(),
        .merged = sqlite3_column_int64(row, 5),
        .added = sqlite3_column_int64(row, 6),
        .modified = sqlite3_column_int64(row, 7),
        .deleted = sqlite3_column_int64(row, 8),
        .first_paths = json_loads(column_text(row, 9), 0, NULL) ?: json_array(),
        .only_appends = sqlite3_column_int(row, 10),
        .only_by_host = sqlite3_column_int(row, 11),
    };
    snprintf(entry->id, sizeof(entry->id), "%s", column_text(row, 0));
    snprintf(entry->previous, sizeof(entry->previous), "%s", column_text(row, 1));
    return 1;
}

int history_find(struct history *history, const char *id, struct history_entry *entry,
                 struct error *err)
{
    int64_t number = store_run(history,
                               "SELECT number FROM entries WHERE id = ?1 "
                               "UNION ALL SELECT entry FROM pins WHERE snapshot = ?1",
                               "t", id);
    int found = read_entry(history, number, entry, err);
    if (found == 0)
        return error_set(
            err, ENOENT,
            "this sandbox has no checkpoint \"%.100s\"; it may be another sandbox's, "
            "or have been merged into a later one. `hutch history` lists them, as does "
            "snapshot_list with history: true",
            id);
    return MIN(found, 0);
}

int history_entry_before(struct history *history, int64_t number, struct history_entry *entry,
                         struct error *err)
{
    number = store_run(history, "SELECT max(number) FROM entries WHERE number < ?1", "i", number);
    return read_entry(history, number, entry, err);
}

int history_entry_touching(struct history *history, int64_t number, const json_t *paths,
                           struct history_entry *entry, struct error *err)
{
    int64_t newest = 0;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        int64_t found =
            store_run(history,
                      "SELECT number FROM entries WHERE number < ?1 AND number > ?2 AND ("
                      "EXISTS (SELECT 1 FROM changes WHERE entry = number AND path = ?3) OR "
                      "EXISTS (SELECT 1 FROM changes WHERE entry = number AND " PATH_BENEATH(
                          "?3") ")) "
                                "ORDER BY number DESC LIMIT 1",
                      "iit", number, newest, json_text(json_array_get(paths, i)));
        newest = MAX(newest, found);
    }
    return read_entry(history, newest, entry, err);
}

int history_last_change(struct history *history, const char *path, int64_t number, bool by_host,
                        struct history_entry *entry, struct error *err)
{
    number = store_run(history,
                       "SELECT entry FROM changes WHERE path = ?1 AND entry > ?2 AND by_host >= ?3 "
                       "ORDER BY entry DESC LIMIT 1",
                       "tii", path, number, (int64_t)by_host);
    return read_entry(history, number, entry, err);
}

/* A version does not record that retention has dropped its content. */
static void check_content(struct history *history, struct saved_version *version)
{
    if (saved_version_has_hash(version) &&
        !store_run(history, "SELECT id FROM contents WHERE hash = ?1", "h", version->hash))
        version->state = CONTENT_DROPPED;
}

static bool is_among(const char *path, const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *top = json_text(json_array_get(paths, i));
        if (top && (!*top || pathname_within(path, top)))
            return true;
    }
    return !paths;
}

struct walk {
    const json_t *paths;
    bool backwards;
    change_visitor *visit;
    void *context;
};

/* `rows` has path, before, after and by_host, with each path's rows together and oldest first. */
static int visit_net_changes(struct history *history, sqlite3_stmt *rows, const struct walk *walk,
                             struct error *err)
{
    for (bool more = store_next(history, rows); more;) {
        owned_mem char *path = xstrdup(column_text(rows, 0));
        struct saved_version first = column_version(rows, 1), last = first;
        bool by_host = false;
        for (; more && strcmp(path, column_text(rows, 0)) == 0; more = store_next(history, rows)) {
            last = column_version(rows, 2);
            by_host |= sqlite3_column_int(rows, 3);
        }
        if (!is_among(path, walk->paths) || saved_versions_equal(&first, &last))
            continue;

        check_content(history, &first);
        check_content(history, &last);
        const struct history_change change = { path, walk->backwards ? last : first,
                                               walk->backwards ? first : last, by_host };
        int status = store_check(history, err) ?: walk->visit(&change, walk->context, err);
        if (status != 0)
            return status;
    }
    return store_check(history, err);
}

int history_changes(struct history *history, int64_t from, int64_t to, const json_t *paths,
                    change_visitor *visit, void *context, struct error *err)
{
    /* The plus keeps SQLite from reading every change of all time in the order of its paths. */
    owned_query sqlite3_stmt *rows =
        store_query(history,
                    "SELECT path, before, after, by_host FROM changes "
                    "WHERE entry > ?1 AND entry <= ?2 ORDER BY +path, entry",
                    "ii", MIN(from, to), MAX(from, to));
    return visit_net_changes(history, rows, &(struct walk){ paths, from > to, visit, context },
                             err);
}

int history_changes_since_origin(struct history *history, const json_t *paths,
                                 change_visitor *visit, void *context, struct error *err)
{
    owned_query sqlite3_stmt *rows = store_query(
        history, "SELECT path, origin, version, 0 FROM files WHERE origin NOT NULL ORDER BY path",
        "");
    return visit_net_changes(history, rows, &(struct walk){ paths, false, visit, context }, err);
}

int history_change_of(struct history *history, int64_t number, const char *path,
                      struct history_change *change, struct error *err)
{
    owned_query sqlite3_stmt *row = store_query(
        history, "SELECT before, after, by_host FROM changes WHERE entry = ?1 AND path = ?2", "it",
        number, path);
    if (!store_next(history, row))
        return store_check(history, err);

    *change = (struct history_change){ path, column_version(row, 0), column_version(row, 1),
                                       sqlite3_column_int(row, 2) };
    check_content(history, &change->before);
    check_content(history, &change->after);
    return store_check(history, err) ?: 1;
}

int history_current(struct history *history, const char *path, struct saved_version *version,
                    struct error *err)
{
    owned_query sqlite3_stmt *row =
        store_query(history, "SELECT version FROM files WHERE path = ?1", "t", path);
    bool found = store_next(history, row);
    *version = found ? column_version(row, 0) : (struct saved_version){ 0 };
    check_content(history, version);
    return store_check(history, err) ?: found;
}

int history_read(struct history *history, const struct saved_version *version, content_sink *sink,
                 void *context, struct error *err)
{
    if (version->state != CONTENT_SAVED)
        return error_set(err, ENODATA, "%s", content_state_text(version->state));

    int64_t id = store_run(history, "SELECT id FROM contents WHERE hash = ?1", "h", version->hash);
    owned_query sqlite3_stmt *chunks =
        store_query(history,
                    version->size <= CONTENT_CHUNK_SIZE
                        ? "SELECT data FROM contents WHERE id = ?1"
                        : "SELECT data FROM parts JOIN contents ON id = chunk WHERE content = ?1 "
                          "ORDER BY position",
                    "i", id);
    history->decompressor = history->decompressor ?: ZSTD_createDCtx();
    size_t capacity = MIN(version->size, CONTENT_CHUNK_SIZE);
    owned_mem char *bytes = xrealloc(NULL, capacity + 1);

    uint64_t total = 0;
    while (store_next(history, chunks)) {
        const void *data = sqlite3_column_blob(chunks, 0);
        size_t size = ZSTD_decompressDCtx(history->decompressor, bytes, capacity, data,
                                          (size_t)sqlite3_column_bytes(chunks, 0));
        if (ZSTD_isError(size))
            break;
        if (size > 0 && sink(bytes, size, context, err) < 0)
            return error_result(err);
        total += size;
    }
    if (store_check(history, err) < 0)
        return error_result(err);
    if (total != version->size)
        return error_set(err, ENODATA, "its content in the history is damaged");
    return 0;
}

static int append_to_buffer(const void *bytes, size_t size, void *buffer, struct error *err)
{
    (void)err;
    buffer_add(buffer, bytes, size);
    return 0;
}

int history_load(struct history *history, const struct saved_version *version, struct buffer *into,
                 struct error *err)
{
    return history_read(history, version, append_to_buffer, into, err);
}
