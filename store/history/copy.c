#include "store/history/copy.h"

#include <libgen.h>

#include "lib/io.h"
#include "proto/space.h"

#define BUSY_TIMEOUT_MS 10000

/* -1 on failure. */
static int64_t number_of(sqlite3 *database, const char *text)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, text, -1, &query, NULL);
    int64_t number = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    sqlite3_finalize(query);
    return number;
}

int history_hold(const char *path, sqlite3 **held, struct error *err)
{
    int64_t format = -1;
    if (sqlite3_open_v2(path, held, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK) {
        sqlite3_db_config(*held, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_busy_timeout(*held, BUSY_TIMEOUT_MS);
        sqlite3_exec(*held, "BEGIN", NULL, NULL, NULL);
        format = number_of(*held, "PRAGMA user_version");
    }
    if (format > 0)
        return 0;

    int status =
        format == 0 || access(path, F_OK) < 0
            ? error_set(err, ENOENT, "the sandbox has no history")
            : error_set(err, EUCLEAN, "its store cannot be read (%s)", sqlite3_errmsg(*held));
    history_let_go(held);
    return status;
}

void history_let_go(sqlite3 **held)
{
    sqlite3_close(take_ptr(*held));
}

static bool has_room(sqlite3 *held, const char *to, uint64_t reserve)
{
    struct statfs disk;
    owned_mem char *path = xstrdup(to);
    int64_t size = number_of(held, "PRAGMA page_count") * number_of(held, "PRAGMA page_size");
    return statfs(dirname(path), &disk) < 0 || space_free(&disk) >= reserve + (uint64_t)size;
}

static int copy_pages(sqlite3 *held, const char *to)
{
    owned_held_history sqlite3 *copy = NULL;
    int code = sqlite3_open(to, &copy)
                   ?: sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
                                   NULL, NULL, NULL);
    sqlite3_backup *backup = code ? NULL : sqlite3_backup_init(copy, "main", held, "main");
    if (!backup)
        return code ?: sqlite3_errcode(copy);

    code = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    if (code != SQLITE_DONE)
        return code;
    return sqlite3_exec(copy, "UPDATE state SET cursor = 'copied'; PRAGMA wal_checkpoint(TRUNCATE)",
                        NULL, NULL, NULL);
}

static void remove_copy(const char *to)
{
    for (const char *const *suffix = (const char *[]){ "", "-wal", "-shm", NULL }; *suffix;
         suffix++) {
        owned_mem char *path = xformat("%s%s", to, *suffix);
        unlink(path);
    }
}

int history_copy(sqlite3 *held, const char *to, uint64_t reserve, struct error *err)
{
    remove_copy(to);
    int code = has_room(held, to, reserve) ? copy_pages(held, to) : SQLITE_FULL;
    if (code == SQLITE_OK)
        return 0;

    remove_copy(to);
    if (code == SQLITE_FULL)
        return error_set(err, ENOSPC, "the state folder's disk has no room for a copy of it");
    return error_set(err, code == SQLITE_CORRUPT || code == SQLITE_ERROR ? EUCLEAN : EIO,
                     "its store cannot be copied (%s)", sqlite3_errstr(code));
}
