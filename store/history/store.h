/*
 * The file that holds a history, and a connection to it. store.c has the tables. A parameter
 * `store` is a name as in names.h.
 *
 * A connection remembers its first failure, after which its queries do nothing and find nothing.
 * So a function makes all its queries, and then returns store_check().
 */
#pragma once

#include <sqlite3.h>
#include <zstd.h>

#include "lib/error.h"
#include "store/history/names.h"
#include "store/history/version.h"

/* SQLite's user_version. */
#define HISTORY_FORMAT 1

/* The caller frees it. SQLite keeps files with the suffixes -wal and -shm beside it. */
char *history_file(const char *store);
/* For a copy on its way to or from another node. It is removed with the store. */
char *history_draft_file(const char *store);
bool history_exists(const char *store);
/* Whether an earlier store of this name was damaged, and has been set aside. */
bool history_was_damaged(const char *store);
/* The bytes that it takes on disk. */
uint64_t history_size(const char *store);
/* When it was last written, or 0. */
time_t history_written_at(const char *store);

/* Its keys name a sandbox's stores, or with NULL all. */
json_t *history_stores(const char *sandbox);
uint64_t history_total_size(const char *sandbox);

/*
 * Whoever writes to a store, replaces it or removes it holds this lock, which a sandbox's
 * stores share. Returns a descriptor whose
 * closing releases it, or EAGAIN at the deadline.
 */
int history_lock(const char *store, int64_t deadline, struct error *err);
/* Removes all its files. The caller holds the lock. */
void history_remove(const char *store);

struct history;
/* A query that runs past the deadline fails the connection with ETIMEDOUT. NO_DEADLINE lifts it. */
void history_set_deadline(struct history *history, int64_t deadline);

/* The rest is for store/history/ alone. */

/* For tests, before any other call: one folder for stores and their lock. */
void store_use_folder(const char *path);

struct history {
    char *store;
    sqlite3 *database;
    bool is_open;
    int64_t deadline;
    struct error failure; /* EUCLEAN if the file is damaged */
    struct prepared {
        const char *text;
        sqlite3_stmt *statement;
    } * prepared;
    size_t prepared_count;
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
};

/* Begins a transaction. Without `create`, ENOENT if there is no store. */
int store_open(const char *store, bool create, struct history **history, struct error *err);
/* Undoes what is not committed. A damaged file is set aside, and an empty one takes its place. */
void store_close(struct history *history);
int store_check(const struct history *history, struct error *err);

/* Commits, without waiting for the disk, and begins the next transaction. */
void store_commit(struct history *history);
/* Commits, moves the log into the file, and gives free pages back. It waits for the disk. */
void store_compact(struct history *history);
/* Bytes of the pages that are in use, and of the log. */
uint64_t store_used(struct history *history);
uint64_t store_log_size(const struct history *history);
/* On the file system of the stores, with its reserve. */
uint64_t store_disk_free(void);

/*
 * `text` is a string constant. Each letter of `types` names one parameter: i an int64_t, t a text
 * or NULL, h a hash, v a pointer to a struct saved_version or NULL, b a pointer and a size_t.
 */
sqlite3_stmt *store_query(struct history *history, const char *text, const char *types, ...);
bool store_next(struct history *history, sqlite3_stmt *query);
void store_end_query(sqlite3_stmt **query);
#define owned_query owned_by(store_end_query)

/* Runs a statement, and returns the first number that it gives, or 0. */
int64_t store_run(struct history *history, const char *text, const char *types, ...);

static inline const char *column_text(sqlite3_stmt *query, int column)
{
    return (const char *)sqlite3_column_text(query, column) ?: "";
}

static inline struct saved_version column_version(sqlite3_stmt *query, int column)
{
    const void *bytes = sqlite3_column_blob(query, column);
    return saved_version_unpack(bytes, sqlite3_column_bytes(query, column));
}

/* SQL for the rows whose path lies beneath `top`: "0" is the byte after "/". */
#define PATH_BENEATH(top) "(path > " top " || '/' AND path < " top " || '0')"
