#include "store/history/writer.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "proto/errors.h"
#include "proto/headroom.h"
#include "proto/space.h"
#include "store/history/entries.h"
#include "store/history/store.h"

#define COMMIT_BYTES (32 * MIB)
/* What one save may add below the disk's reserve: the rows of some 10,000 changes. */
#define RESERVE_BYTES (4 * MIB)
/* A file of this size is fetched once in a save, however many names it has. */
#define READ_ONCE_SIZE (64 * KIB)
#define READ_ONCE_LIMIT 16384
#define NANOSECONDS 1000000000

/* A tombstone's stamp says whether it hides something in the base. */
#define HIDES_BASE 1

int history_writer_open(struct history_writer *writer, const char *store, struct error *err)
{
    if (store_open(store, true, &writer->history, err) < 0)
        return error_result(err);

    owned_query sqlite3_stmt *row = store_query(
        writer->history,
        "SELECT cursor, started, ignores_base, open_entry, promised, size_limit FROM state", "");
    if (store_next(writer->history, row)) {
        writer->state = (struct save_state){
            .started = sqlite3_column_int(row, 1),
            .ignores_base = sqlite3_column_int(row, 2),
            .open_entry = sqlite3_column_int64(row, 3),
            .promised = sqlite3_column_int64(row, 4),
        };
        snprintf(writer->state.cursor, sizeof(writer->state.cursor), "%s", column_text(row, 0));
        writer->limit = MAX(writer->limit, (uint64_t)sqlite3_column_int64(row, 5));
    }
    return store_check(writer->history, err);
}

void history_writer_close(struct history_writer *writer)
{
    history_close(&writer->history);
    json_decref(take_ptr(writer->read_once));
}

int writer_commit(struct history_writer *writer, struct error *err)
{
    const struct save_state *state = &writer->state;
    store_run(writer->history,
              "UPDATE state SET cursor = ?1, started = ?2, ignores_base = ?3, open_entry = ?4, "
              "promised = ?5, size_limit = ?6",
              "tiiiii", state->cursor, (int64_t)state->started, (int64_t)state->ignores_base,
              state->open_entry, state->promised, (int64_t)writer->limit);
    store_commit(writer->history);
    writer->uncommitted = 0;
    return store_check(writer->history, err);
}

void writer_start_at_base(struct history_writer *writer)
{
    json_auto_t *details = json_object();
    if (history_was_damaged(writer->history->store))
        json_set_text(details, "detail", "The history before this was damaged, and is gone.");
    entry_add(writer->history, SOURCE_START, details);
    writer->state.started = true;
}

/* A snapshot's pin fixes what a checkpoint is. */
static bool owns_open_entry(struct history_writer *writer, struct author author)
{
    const char *request = json_get_text(author.details, "requestId");
    return (request || author.source != SOURCE_CALL) &&
           store_run(writer->history,
                     "SELECT 1 FROM entries WHERE number = ?1 AND source = ?2 AND "
                     "details ->> 'requestId' IS ?3 AND number NOT IN (SELECT entry FROM pins)",
                     "itt", writer->state.open_entry, entry_source_names[author.source], request);
}

static void close_open_entry(struct history_writer *writer)
{
    if (writer->state.open_entry)
        entry_summarize(writer->history, writer->state.open_entry);
    writer->state.open_entry = 0;
}

void writer_claim(struct history_writer *writer, struct author call, int64_t began)
{
    if (writer->state.open_entry && owns_open_entry(writer, call))
        close_open_entry(writer);

    owned_mem char *details = json_dumps(call.details, JSON_COMPACT);
    store_run(writer->history,
              "UPDATE entries SET details = ?1 WHERE number > coalesce((SELECT number FROM entries "
              "WHERE time < ?2 ORDER BY number DESC LIMIT 1), 0) AND source = 'call' AND "
              "details ->> 'requestId' = ?1 ->> 'requestId'",
              "ti", details, began);
}

void writer_promise(struct history_writer *writer, struct author call)
{
    struct save_state *state = &writer->state;
    if (state->promised)
        return;
    state->promised = state->open_entry && owns_open_entry(writer, call)
                          ? state->open_entry
                          : entry_add(writer->history, call.source, NULL);
    entry_set_author(writer->history, state->promised, call.source, call.details);
    close_open_entry(writer);
}

void writer_begin(struct history_writer *writer, struct author author)
{
    const struct save_state *state = &writer->state;
    writer->author = author;
    writer->has_trees = false;
    writer->used_at_first = 0;
    json_decref(writer->read_once);
    writer->read_once = json_object();
    bool is_promised =
        author.source == SOURCE_CALL || (author.lists_all && author.source != SOURCE_HOST);
    writer->entry = is_promised ? state->promised : 0;
    if (!state->promised && state->open_entry && owns_open_entry(writer, author))
        writer->entry = state->open_entry;
    if (writer->entry != state->open_entry)
        close_open_entry(writer);
}

/* Changes are in the order of their entries, so a promised one waits behind another, or ends. */
static void put_off_promise(struct history_writer *writer)
{
    struct save_state *state = &writer->state;
    state->promised = store_run(writer->history,
                                "UPDATE entries SET number = ?2 WHERE number = ?1 AND NOT EXISTS "
                                "(SELECT 1 FROM changes WHERE entry = ?1) RETURNING number",
                                "ii", state->promised, writer->entry + 1);
}

static int64_t current_entry(struct history_writer *writer)
{
    if (!writer->entry) {
        writer->entry = entry_add(writer->history, writer->author.source, writer->author.details);
        if (writer->state.promised)
            put_off_promise(writer);
    }
    return writer->state.open_entry = writer->entry;
}

int writer_check_room(struct history_writer *writer, struct error *err)
{
    uint64_t used = store_used(writer->history), available = store_disk_free();
    uint64_t reserve = space_reserve();

    /* Rows may go into the reserve, since that is when a runaway file must be undone. */
    writer->used_at_first = writer->used_at_first ?: used;
    if (available <
        (used > writer->used_at_first + RESERVE_BYTES ? reserve : 0) + 2 * DISK_FULL_BELOW)
        return error_set(err, ENOSPC, "the server's disk is full; its operator must make room");
    if (used > writer->limit)
        return error_set(err, ERROR_LIMIT_REACHED,
                         "the history has reached %s, the sandbox's \"disk\"; a larger one makes "
                         "room",
                         size_text(writer->limit).text);

    /* The first entry leaves room for changes, and content for rows. A log holds it all twice. */
    uint64_t most = writer->limit / 8 * (writer->state.started ? 7 : 5);
    writer->room = MIN(excess(most, used), excess(available, reserve) / 2);
    return store_check(writer->history, err);
}

bool writer_allow_growth(struct history_writer *writer, uint64_t bytes)
{
    if (bytes > writer->room)
        return false;
    writer->room -= bytes;
    return true;
}

int writer_progress(struct history_writer *writer, uint64_t bytes, struct error *err)
{
    writer->uncommitted += bytes;
    if (writer->uncommitted >= COMMIT_BYTES && writer_commit(writer, err) == 0)
        store_compact(writer->history);
    return store_check(writer->history, err);
}

static struct saved_version version_of(const struct history_version *seen)
{
    static const enum content_state states[] = {
        [HISTORY_READABLE] = CONTENT_SAVED,
        [HISTORY_GENERATED] = CONTENT_LEFT_OUT,
        [HISTORY_BUSY] = CONTENT_TOO_BUSY,
        [HISTORY_UNREADABLE] = CONTENT_UNREADABLE,
    };
    int64_t fraction = seen->mtime % NANOSECONDS;
    if (!seen->mode)
        return (struct saved_version){ 0 };
    return (struct saved_version){
        .mode = seen->mode,
        .uid = seen->uid,
        .gid = seen->gid,
        .state = states[seen->state],
        .mtime = { seen->mtime / NANOSECONDS - (fraction < 0),
                   fraction < 0 ? fraction + NANOSECONDS : fraction },
        .size = seen->size,
    };
}

/* One file never takes more than half of the room, so that large ones leave some for source. */
static bool wants_content(struct history_writer *writer, struct saved_version *version)
{
    if (!saved_version_has_hash(version))
        return false;
    if (version->size > HISTORY_FILE_LIMIT)
        version->state = CONTENT_TOO_LARGE;
    else if (version->size > writer->room / 2)
        version->state = CONTENT_NO_ROOM;
    else
        writer->room -= version->size;
    return version->state == CONTENT_SAVED;
}

/* The size is part of the key, so that no stamp can pair a hash with another size. */
static char *key_of(const struct history_version *listed)
{
    return listed->stamp && listed->size >= READ_ONCE_SIZE
               ? xformat("%" PRIx64 " %" PRIx64, listed->stamp, listed->size)
               : NULL;
}

static void plan_content(struct history_writer *writer, struct path_update *update, uint8_t want)
{
    bool is_base = want == HISTORY_WANT_BASE;
    struct saved_version *version = is_base ? &update->before : &update->after;
    owned_mem char *key = key_of(is_base ? &update->record.base : &update->record.now);

    if (saved_version_has_hash(version) && json_object_get(writer->read_once, key)) {
        update->repeats |= want;
    } else if (wants_content(writer, version)) {
        update->wants |= want;
        if (key && json_object_size(writer->read_once) < READ_ONCE_LIMIT)
            json_object_set_new(writer->read_once, key, json_null());
    }
}

/* Passes the hash from a file's first name to the others, unless it changed as it was read. */
static void share_content(struct history_writer *writer, struct path_update *update, uint8_t want)
{
    bool is_base = want == HISTORY_WANT_BASE;
    const struct history_version *listed = is_base ? &update->record.base : &update->record.now;
    struct saved_version *version = is_base ? &update->before : &update->after;
    owned_mem char *key = key_of(listed);
    const json_t *hash = json_object_get(writer->read_once, key);

    if ((update->repeats & want) && json_is_string(hash))
        memcpy(version->hash, json_string_value(hash), CONTENT_HASH_SIZE);
    else if (update->repeats & want)
        version->state = CONTENT_TOO_BUSY;
    else if (hash && (update->wants & want) && saved_version_has_hash(version) &&
             version->size == listed->size && (is_base || update->stamp == listed->stamp))
        json_object_set_new(writer->read_once, key,
                            json_stringn_nocheck((char *)version->hash, CONTENT_HASH_SIZE));
}

static void read_row(struct history *history, struct path_update *update)
{
    owned_query sqlite3_stmt *row = store_query(
        history, "SELECT version, stamp FROM files WHERE path = ?1", "t", update->record.path);
    update->has_row = store_next(history, row);
    if (update->has_row) {
        update->before = column_version(row, 0);
        update->stamp_before = (uint64_t)sqlite3_column_int64(row, 1);
    }
}

void writer_plan(struct history_writer *writer, struct path_update *update)
{
    struct history_record *record = &update->record;
    update->is_ignored = !*record->path || (record->flags & HISTORY_LEFT_OUT);
    if (update->is_ignored)
        return;
    if (writer->state.ignores_base)
        record->base = (struct history_version){ 0 };

    read_row(writer->history, update);
    update->after = version_of(&record->now);
    update->stamp = record->now.stamp;
    bool is_inherited = !update->has_row && record->base.mode && record->now.mode &&
                        update->stamp && update->stamp == record->base.stamp;
    update->is_ignored = is_inherited && !writer->copies_base;
    update->is_change = writer->state.started && !is_inherited;
    if (update->is_ignored)
        return;

    if (!update->has_row && update->is_change) {
        update->before = version_of(&record->base);
        plan_content(writer, update, HISTORY_WANT_BASE);
    }
    if (update->stamp && update->stamp == update->stamp_before &&
        saved_version_has_hash(&update->before) && update->before.size == update->after.size &&
        (update->before.mode & S_IFMT) == (update->after.mode & S_IFMT)) {
        memcpy(update->after.hash, update->before.hash, CONTENT_HASH_SIZE);
        update->after.state = CONTENT_SAVED;
    } else {
        plan_content(writer, update, HISTORY_WANT_NOW);
    }
}

void writer_take_content(struct path_update *update, int want, const struct history_version *read,
                         struct content_writer *content)
{
    struct saved_version version = version_of(read);
    if (saved_version_has_hash(&version)) {
        if (content->size == version.size)
            content_finish(content, &version);
        else if (version.size > HISTORY_FILE_LIMIT)
            version.state = CONTENT_TOO_LARGE;
        else
            version.state = content->is_cut ? CONTENT_NO_ROOM : CONTENT_UNREADABLE;
    }

    if (want == HISTORY_WANT_BASE) {
        update->before = version;
    } else {
        update->after = version;
        update->stamp = read->stamp;
        update->appends = content->appends;
    }
}

static void write_row(struct history *history, const char *path,
                      const struct saved_version *version, uint64_t stamp,
                      const struct saved_version *origin)
{
    store_run(history,
              "INSERT INTO files VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET version = ?2, "
              "stamp = ?3, origin = coalesce(origin, ?4)",
              "tviv", path, version, (int64_t)stamp, origin);
}

/* A file whose content is not known counts as a log if it has grown. */
static bool is_append(const struct path_update *update)
{
    const struct saved_version *before = &update->before, *after = &update->after;
    return S_ISREG(before->mode) && after->mode == before->mode && after->size > before->size &&
           (update->appends || !saved_version_has_hash(before) || !saved_version_has_hash(after));
}

/* What vanished in a call must be able to come back, which overwrites nothing. */
static bool is_by_host(const struct history_writer *writer, const struct path_update *update)
{
    bool in_call = writer->author.source == SOURCE_CALL ||
                   (writer->entry && writer->entry == writer->state.promised);
    return writer->author.source == SOURCE_HOST ||
           ((update->record.flags & HISTORY_MAYBE_HOST) && (update->after.mode || !in_call));
}

static void write_change(struct history_writer *writer, const struct path_update *update,
                         uint64_t stamp)
{
    const char *path = update->record.path;
    bool by_host = is_by_host(writer, update);
    write_row(writer->history, path, &update->after, stamp,
              update->is_change ? &update->before : NULL);
    if (update->is_change)
        store_run(writer->history,
                  "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET "
                  "after = ?4, by_host = max(by_host, ?5), appends = min(appends, ?6)",
                  "itvvii", current_entry(writer), path, &update->before, &update->after,
                  (int64_t)by_host, (int64_t)is_append(update));
}

/* Whether the save has listed `path`, or a folder above it into which it could not look. */
static bool is_accounted_for(struct history *history, const char *path)
{
    if (store_run(history, "SELECT 1 FROM listed WHERE path = ?1", "t", path))
        return true;
    owned_mem char *above = xstrdup(path);
    for (char *slash; *above;) {
        *((slash = strrchr(above, '/')) ? slash : above) = '\0';
        if (store_run(history, "SELECT is_closed FROM listed WHERE path = ?1", "t", above))
            return true;
    }
    return false;
}

#define LIVE_ROWS "SELECT path, version FROM files WHERE version != x''"

static sqlite3_stmt *rows_beneath(struct history *history, const char *top)
{
    return *top ? store_query(history, LIVE_ROWS " AND " PATH_BENEATH("?1"), "t", top)
                : store_query(history, LIVE_ROWS, "");
}

/* If the base has such a path too, a record of its own follows and says so. */
static void delete_beneath(struct history_writer *writer, const char *top, uint32_t flags,
                           bool only_unlisted)
{
    owned_query sqlite3_stmt *rows = rows_beneath(writer->history, top);
    while (store_next(writer->history, rows)) {
        owned_mem char *path = xstrdup(column_text(rows, 0));
        const struct path_update update = { .record = { path, flags },
                                            .before = column_version(rows, 1),
                                            .is_change = writer->state.started };
        if (!only_unlisted || !is_accounted_for(writer->history, path))
            write_change(writer, &update, 0);
    }
}

static bool has_rows_beneath(struct history *history, const char *top)
{
    owned_query sqlite3_stmt *rows = rows_beneath(history, top);
    return store_next(history, rows);
}

/* Only a tree in which the store has something needs this, so a new one costs nothing. */
static void note_listed(struct history_writer *writer, const struct history_record *record)
{
    struct history *history = writer->history;
    bool is_tree = (record->flags & HISTORY_TREE) && has_rows_beneath(history, record->path);
    if (is_tree && !writer->has_trees)
        store_run(history,
                  "CREATE TEMP TABLE IF NOT EXISTS listed (path TEXT PRIMARY KEY, tree_flags, "
                  "is_closed) WITHOUT ROWID",
                  "");
    writer->has_trees |= is_tree;

    bool is_closed = (record->flags & HISTORY_LEFT_OUT) ||
                     (*record->path && record->now.state != HISTORY_READABLE);
    if (writer->has_trees)
        store_run(history, "INSERT OR IGNORE INTO listed VALUES (?1, ?2, ?3)", "tii", record->path,
                  (int64_t)(is_tree ? record->flags : 0), (int64_t)is_closed);
}

static void delete_unlisted(struct history_writer *writer)
{
    struct history *history = writer->history;
    owned_query sqlite3_stmt *trees =
        store_query(history, "SELECT path, tree_flags FROM listed WHERE tree_flags", "");
    while (store_next(history, trees))
        delete_beneath(writer, column_text(trees, 0), (uint32_t)sqlite3_column_int(trees, 1), true);
    store_run(history, "DELETE FROM listed", "");
}

/* The path has not changed, but its stamp may have, or what is known of its content. */
static void refresh_row(struct history *history, const struct path_update *update, uint64_t stamp)
{
    const char *path = update->record.path;
    const struct saved_version *before = &update->before, *after = &update->after;
    if (!saved_version_has_hash(before) && saved_version_has_hash(after))
        store_run(history,
                  "UPDATE changes SET after = ?2 WHERE path = ?1 AND "
                  "entry = (SELECT max(entry) FROM changes WHERE path = ?1)",
                  "tv", path, after);

    bool knows_less = saved_version_has_hash(before) && !saved_version_has_hash(after);
    bool has_news = update->has_row ? stamp != update->stamp_before || after->state != before->state
                                    : after->mode || stamp;
    if (has_news)
        write_row(history, path, knows_less ? before : after, stamp, NULL);
}

void writer_apply(struct history_writer *writer, struct path_update *update)
{
    const struct history_record *record = &update->record;
    note_listed(writer, record);
    if (update->is_ignored)
        return;
    share_content(writer, update, HISTORY_WANT_BASE);
    share_content(writer, update, HISTORY_WANT_NOW);
    read_row(writer->history, update); /* which an earlier record of the frame may have changed */

    uint64_t stamp = saved_version_has_hash(&update->after)     ? update->stamp
                     : !update->after.mode && record->base.mode ? HIDES_BASE
                                                                : 0;
    if (S_ISDIR(update->before.mode) && !S_ISDIR(update->after.mode))
        delete_beneath(writer, record->path, record->flags, false);
    if (saved_versions_equal(&update->before, &update->after))
        refresh_row(writer->history, update, stamp);
    else
        write_change(writer, update, stamp);
}

int writer_end(struct history_writer *writer, const char *cursor, struct error *err)
{
    struct save_state *state = &writer->state;
    if (writer->has_trees)
        delete_unlisted(writer);
    if (!state->started && writer->author.lists_all)
        writer_start_at_base(writer);

    int64_t entry = writer->entry;
    state->open_entry = 0;
    if (entry && entry == state->promised) {
        entry_summarize(writer->history, entry);
        state->promised = 0;
    } else if (entry && entry_summarize(writer->history, entry) == 0) {
        store_run(writer->history, "DELETE FROM entries WHERE number = ?1", "i", entry);
    } else if (entry) {
        entry_set_author(writer->history, entry, writer->author.source, writer->author.details);
        state->open_entry = writer->author.goes_on ? entry : 0;
    }

    snprintf(state->cursor, sizeof(state->cursor), "%s", cursor);
    return writer_commit(writer, err);
}
