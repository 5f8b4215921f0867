#include "store/history/retention.h"

#include <sys/param.h>

#include "lib/clock.h"
#include "proto/headroom.h"
#include "store/history/entries.h"
#include "store/history/store.h"

#define DAY_SECONDS INT64_C(86400)
#define DAYS_IN_FULL 7
#define DAYS_ONE_BY_ONE 90
#define NEWEST_KEPT 100
/* About what a change takes in its table and index. */
#define CHANGE_BYTES 256
/* Each connection reads the whole log when it opens. */
#define LOG_LIMIT MIB
#define PIN_SECONDS 60
/* Writers wait meanwhile. Another user pays for a history that stays busy longer. */
#define GIVE_WAY_SECONDS 5

static int change_pins(const char *store, const char *statement, const char *snapshot,
                       struct error *err)
{
    if (!history_exists(store))
        return 0;
    owned_fd int lock = history_lock(store, deadline_in(PIN_SECONDS), err);
    owned_history struct history *history = NULL;
    if (lock < 0 || history_open(store, &history, err) < 0)
        return err->code == ENOENT ? 0 : error_result(err);
    store_run(history, statement, "t", snapshot);
    store_commit(history);
    return store_check(history, err);
}

int history_pin(const char *store, const char *snapshot, struct error *err)
{
    return change_pins(store,
                       "REPLACE INTO pins SELECT ?1, number FROM entries "
                       "ORDER BY number DESC LIMIT 1",
                       snapshot, err);
}

bool history_is_pinned(const char *store, const char *snapshot)
{
    owned_history struct history *history = NULL;
    return history_open(store, &history, &(struct error){ 0 }) == 0 &&
           store_run(history, "SELECT 1 FROM pins WHERE snapshot = ?1", "t", snapshot);
}

int history_unpin(const char *sandbox, const char *snapshot, struct error *err)
{
    json_auto_t *stores = history_stores(sandbox);
    const char *store;
    json_t *unused;
    json_object_foreach (stores, store, unused) {
        if (history_is_pinned(store, snapshot))
            return change_pins(store, "DELETE FROM pins WHERE snapshot = ?1", snapshot, err);
    }
    return 0;
}

bool retention_has_lapsed(const char *store)
{
    owned_history struct history *history = NULL;
    if (history_written_at(store) + DAYS_ONE_BY_ONE * DAY_SECONDS > time(NULL))
        return false;
    return history_open(store, &history, &(struct error){ 0 }) < 0 ||
           !store_run(history, "SELECT 1 FROM pins", "");
}

/* Where an entry stands among all, oldest first. */
struct position {
    int64_t index, count;
    uint64_t bytes_so_far, bytes; /* of changes */
    int64_t seconds;
};

/*
 * Neighbours with the same group, other than 0, become one entry. A flood is merged from the
 * middle on, so that it cannot reach what came before it.
 */
static int64_t group_of(const struct position *at, uint64_t limit)
{
    enum { TOO_MANY_CHANGES = -1, ANCIENT = -2, FIRST_PAIR = -3 };
    int64_t newer = at->count - at->index - 1, days = (time(NULL) - at->seconds) / DAY_SECONDS;

    if (at->bytes > limit / 4 && at->bytes_so_far > limit / 8 && newer > 0)
        return TOO_MANY_CHANGES;
    if (newer < NEWEST_KEPT)
        return 0;
    if (days >= DAYS_IN_FULL)
        return days >= DAYS_ONE_BY_ONE ? ANCIENT : at->seconds / DAY_SECONDS;
    if (at->count > HISTORY_ENTRY_LIMIT && at->index >= HISTORY_ENTRY_LIMIT / 2 &&
        newer >= HISTORY_ENTRY_LIMIT / 10)
        return FIRST_PAIR - at->index / 2;
    return 0;
}

#define CHANGES_IN_ENTRY "coalesce(added + modified + deleted, 0)"

/* The first entry is the state before all others, so it is never merged. */
static void thin_entries(struct history *history, uint64_t limit)
{
    struct position at = {
        .count = store_run(history, "SELECT count(*) FROM entries", ""),
        .bytes = CHANGE_BYTES *
                 (uint64_t)store_run(history, "SELECT sum(" CHANGES_IN_ENTRY ") FROM entries", ""),
    };
    owned_query sqlite3_stmt *rows =
        store_query(history,
                    "SELECT number, time, " CHANGES_IN_ENTRY ", "
                    "number IN (SELECT entry FROM pins), "
                    "source = 'start' OR number IN (open_entry, promised) "
                    "FROM entries, state ORDER BY number",
                    "");

    int64_t first = 0, last = 0, group = 0;
    for (; store_next(history, rows); at.index++) {
        int64_t number = sqlite3_column_int64(rows, 0);
        at.seconds = sqlite3_column_int64(rows, 1) / 1000000;
        at.bytes_so_far += CHANGE_BYTES * (uint64_t)sqlite3_column_int64(rows, 2);
        bool is_pinned = sqlite3_column_int(rows, 3);
        int64_t own = sqlite3_column_int(rows, 4) ? 0 : group_of(&at, limit);

        if (!own || own != group) {
            entries_merge(history, first, last);
            first = number;
        }
        last = number;
        group = is_pinned ? 0 : own;
    }
    entries_merge(history, first, last);
}

/* How readily a content goes. */
enum rank { RANK_KEPT, RANK_CURRENT, RANK_OLD };

#define WANT(columns, table, version)                                                              \
    "INSERT OR IGNORE INTO wanted SELECT id, size, " columns " FROM " table " JOIN contents "      \
    "ON hash = substr(" version ", 1, 32) "

/* Lists each content that some version has. A change's `after` is a later `before`, or current. */
static void list_wanted(struct history *history)
{
    store_run(history,
              "CREATE TEMP TABLE IF NOT EXISTS wanted (id INTEGER PRIMARY KEY, size, rank, entry)",
              "");
    store_run(history, WANT("?1, 0", "files", "origin"), "i", (int64_t)RANK_KEPT);
    store_run(history,
              WANT("?1, 0", "changes AS own",
                   "before") "WHERE "
                             "(SELECT max(entry) FROM pins WHERE entry < own.entry) >= (SELECT "
                             "coalesce(max(entry), 0) FROM changes WHERE path = own.path AND entry "
                             "< own.entry)",
              "i", (int64_t)RANK_KEPT);
    store_run(history, WANT("?1, 0", "files", "version"), "i", (int64_t)RANK_CURRENT);
    store_run(history, WANT("?1, entry", "changes", "before") "ORDER BY entry DESC", "i",
              (int64_t)RANK_OLD);
}

static void sweep_unwanted(struct history *history)
{
    store_run(history, "DELETE FROM parts WHERE content NOT IN (SELECT id FROM wanted)", "");
    store_run(history,
              "DELETE FROM contents WHERE id NOT IN (SELECT id FROM wanted) AND "
              "id NOT IN (SELECT chunk FROM parts)",
              "");
    store_run(history, "DELETE FROM wanted", "");
}

#define OLD_CONTENTS "SELECT id, size FROM wanted WHERE rank = ?1 ORDER BY "

/* No flood of new versions reaches the oldest, and no flood of large ones the smallest. */
static void choose_old_contents(struct history *history, uint64_t limit)
{
    static const struct {
        const char *query;
        unsigned sixteenths;
    } shares[] = {
        { OLD_CONTENTS "id", 3 },
        { OLD_CONTENTS "size", 1 },
        { OLD_CONTENTS "entry DESC", 2 },
    };

    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        uint64_t room = limit / 16 * shares[i].sixteenths;
        owned_query sqlite3_stmt *rows =
            store_query(history, shares[i].query, "i", (int64_t)RANK_OLD);
        while (store_next(history, rows)) {
            uint64_t size = (uint64_t)sqlite3_column_int64(rows, 1);
            if (size > room)
                continue;
            room -= size;
            store_run(history, "UPDATE wanted SET rank = ?2 WHERE id = ?1", "ii",
                      (int64_t)sqlite3_column_int64(rows, 0), (int64_t)RANK_KEPT);
        }
    }
    store_run(history, "DELETE FROM wanted WHERE rank = ?1", "i", (int64_t)RANK_OLD);
}

static void prune(struct history *history, uint64_t limit)
{
    thin_entries(history, limit);
    /* A path that came and went, and hides nothing in the base, needs no row. */
    store_run(history,
              "DELETE FROM files WHERE version = x'' AND coalesce(origin, x'') = x'' AND stamp = 0",
              "");

    list_wanted(history);
    if (store_used(history) > limit / 2)
        choose_old_contents(history, limit);
    sweep_unwanted(history);
    store_run(history, "UPDATE state SET kept_time = unixepoch(), kept_size = ?1", "i",
              (int64_t)store_used(history));
}

int retention_make_room(struct history *history, uint64_t limit, struct error *err)
{
    uint64_t used = store_used(history);
    uint64_t before = (uint64_t)store_run(history, "SELECT kept_size FROM state", "");
    if (used > limit / 2 && (used > before + limit / 16 || (used > limit && used != before))) {
        prune(history, limit);
        store_compact(history);
    }
    return store_check(history, err);
}

static bool needs_pruning(struct history *history)
{
    return store_run(history,
                     "SELECT kept_time + ?1 < unixepoch() OR ((SELECT count(*) FROM entries) > ?2 "
                     "AND kept_time < unixepoch()) FROM state",
                     "ii", DAY_SECONDS, (int64_t)HISTORY_ENTRY_LIMIT);
}

bool retention_is_due(struct history *history)
{
    return store_log_size(history) > LOG_LIMIT || needs_pruning(history);
}

int retention_run(struct history *history, uint64_t limit, struct error *err)
{
    if (needs_pruning(history))
        prune(history, limit);
    store_compact(history);
    return store_check(history, err);
}

static int64_t give_way(const char *store, uint64_t bytes, struct error *err)
{
    owned_fd int lock = history_lock(store, deadline_in(GIVE_WAY_SECONDS), err);
    owned_history struct history *history = NULL;
    uint64_t size = history_size(store);
    if (lock < 0 || history_open(store, &history, err) < 0)
        return err->code == EAGAIN || err->code == ENOENT ? 0 : error_result(err);

    store_run(history, "PRAGMA temp_store = MEMORY", "");
    list_wanted(history);
    store_run(history,
              "DELETE FROM wanted WHERE id IN (SELECT id FROM (SELECT id, sum(size) OVER "
              "(ORDER BY rank DESC, size DESC, id DESC) - size AS freed FROM wanted "
              "WHERE rank != ?2) WHERE freed < ?1)",
              "ii", (int64_t)MIN(bytes, INT64_MAX), (int64_t)RANK_KEPT);
    sweep_unwanted(history);
    store_run(history, "UPDATE state SET kept_size = ?1", "i", (int64_t)store_used(history));
    store_compact(history);
    return store_check(history, err) ?: (int64_t)excess(size, history_size(store));
}

int64_t history_give_way(const char *sandbox, uint64_t bytes, struct error *err)
{
    int64_t freed = 0;
    json_auto_t *stores = history_stores(sandbox);

    while (freed <= 0 && json_object_size(stores) > 0) {
        const char *oldest = NULL;
        const char *store;
        json_t *unused;
        json_object_foreach (stores, store, unused) {
            if (!oldest || history_written_at(store) < history_written_at(oldest))
                oldest = store;
        }
        freed = give_way(oldest, bytes, err);
        json_object_del(stores, oldest);
    }
    return freed;
}
