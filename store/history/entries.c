#include "store/history/entries.h"

#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/random.h"
#include "lib/text.h"
#include "store/history/store.h"

#define FIRST_PATHS 5

/* In the order in which an entry shows its paths. */
enum interest { SOURCE_FILE, FOLDER, HIDDEN, INTERESTS };

void entry_set_author(struct history *history, int64_t number, enum entry_source source,
                      const json_t *details)
{
    owned_mem char *text = details ? json_dumps(details, JSON_COMPACT) : NULL;
    store_run(history, "UPDATE entries SET time = ?2, source = ?3, details = ?4 WHERE number = ?1",
              "iitt", number, wall_clock_us(), entry_source_names[source], text);
}

int64_t entry_add(struct history *history, enum entry_source source, const json_t *details)
{
    char id[CHECKPOINT_ID_SIZE];
    random_name(id, sizeof(id), CHECKPOINT_PREFIX);
    store_run(history, "INSERT INTO entries (id) VALUES (?1)", "t", id);
    int64_t number = sqlite3_last_insert_rowid(history->database);
    entry_set_author(history, number, source, details);
    return number;
}

static enum interest interest_of(const struct history_change *change)
{
    const char *path = change->path;
    if (text_equal(path, ".git") || text_after(path, ".git/") || strstr(path, "/.git/"))
        return HIDDEN;
    return S_ISDIR(change->after.mode ?: change->before.mode) ? FOLDER : SOURCE_FILE;
}

static const char *name_of(const struct history_change *change)
{
    return !change->before.mode ? "added" : change->after.mode ? "modified" : "deleted";
}

/* For a file that is saved seldom: when the newest version that has its content was written. */
static void add_last_saved(struct history *history, int64_t number, const char *path, json_t *into)
{
    owned_query sqlite3_stmt *rows = store_query(
        history, "SELECT before FROM changes WHERE path = ?1 AND entry <= ?2 ORDER BY entry DESC",
        "ti", path, number);
    while (store_next(history, rows)) {
        struct saved_version version = column_version(rows, 0);
        if (saved_version_has_hash(&version))
            json_set_text(into, "lastSaved", timestamp_of(version.mtime).text);
        if (version.state != CONTENT_TOO_BUSY)
            return;
    }
}

static json_t *describe(struct history *history, int64_t number,
                        const struct history_change *change)
{
    enum content_state state = change->after.mode ? change->after.state : change->before.state;
    json_t *shown = json_pack("{so ss ss*}", "path", json_lossy(change->path, strlen(change->path)),
                              "change", name_of(change), "notSaved", content_state_text(state));
    if (state == CONTENT_TOO_BUSY)
        add_last_saved(history, number, change->path, shown);
    return shown;
}

int64_t entry_summarize(struct history *history, int64_t number)
{
    int64_t added = 0, modified = 0, deleted = 0, appended = 0;
    json_auto_t *by_interest = json_pack("[[][][]]");
    owned_query sqlite3_stmt *rows = store_query(
        history, "SELECT path, before, after, appends FROM changes WHERE entry = ?1", "i", number);

    while (store_next(history, rows)) {
        const struct history_change change = { column_text(rows, 0), column_version(rows, 1),
                                               column_version(rows, 2) };
        if (saved_versions_equal(&change.before, &change.after)) {
            store_run(history, "DELETE FROM changes WHERE entry = ?1 AND path = ?2", "it", number,
                      change.path);
            continue;
        }
        added += !change.before.mode;
        deleted += !change.after.mode;
        modified += change.before.mode && change.after.mode;
        appended += sqlite3_column_int(rows, 3);

        json_t *alike = json_array_get(by_interest, interest_of(&change));
        if (json_array_size(alike) < FIRST_PATHS)
            json_array_append_new(alike, describe(history, number, &change));
    }

    json_auto_t *paths = json_array();
    for (size_t interest = 0; interest < INTERESTS; interest++)
        json_array_extend(paths, json_array_get(by_interest, interest));
    while (json_array_size(paths) > FIRST_PATHS)
        json_array_remove(paths, FIRST_PATHS);

    int64_t count = added + modified + deleted;
    owned_mem char *text = json_dumps(paths, JSON_COMPACT);
    store_run(history,
              "UPDATE entries SET added = ?2, modified = ?3, deleted = ?4, only_appends = ?5, "
              "first_paths = ?6 WHERE number = ?1",
              "iiiiit", number, added, modified, deleted, (int64_t)(count > 0 && appended == count),
              text);
    return count;
}

void entries_merge(struct history *history, int64_t first, int64_t last)
{
    if (first >= last)
        return;

    /* Newest first, so that a path keeps its last `after`, and ends with its first `before`. */
    store_run(history,
              "INSERT INTO changes SELECT ?2, path, before, after, by_host, appends FROM changes "
              "WHERE entry >= ?1 AND entry < ?2 ORDER BY entry DESC "
              "ON CONFLICT DO UPDATE SET before = excluded.before, "
              "by_host = max(by_host, excluded.by_host), appends = min(appends, excluded.appends)",
              "ii", first, last);
    store_run(history, "DELETE FROM changes WHERE entry >= ?1 AND entry < ?2", "ii", first, last);

    /* Of the details, only the ids of the forks that were applied stay. A later apply needs them.
     */
    store_run(history,
              "UPDATE entries SET details = (SELECT iif(count(*), json_object('mergedApplies', "
              "json_group_object(fork, 1)), NULL) FROM (SELECT details ->> 'fork' AS fork FROM "
              "entries WHERE number BETWEEN ?1 AND ?2 AND details ->> 'forkCheckpoint' NOT NULL "
              "UNION SELECT key FROM entries, json_each(details, '$.mergedApplies') "
              "WHERE number BETWEEN ?1 AND ?2)) WHERE number = ?2",
              "ii", first, last);
    store_run(history,
              "UPDATE entries SET (merged, source) = (SELECT sum(merged), "
              "iif(min(source) = max(source), min(source), 'mixed') "
              "FROM entries WHERE number BETWEEN ?1 AND ?2) WHERE number = ?2",
              "ii", first, last);
    store_run(history, "DELETE FROM entries WHERE number >= ?1 AND number < ?2", "ii", first, last);
    entry_summarize(history, last);
}
