/*
 * The history of one sandbox's /workspace, in a store that names.h names, as its readers see it.
 * docs/architecture.md describes the store.
 *
 * An entry is a list of changes, and its checkpoint is the state after it. The first entry has no
 * changes: it is the state in which history began. Paths are relative to /workspace, are checked
 * (no "", "." or ".." in them), and need not be UTF-8.
 */
#pragma once

#include "lib/json.h"
#include "store/history/version.h"

#define CHECKPOINT_PREFIX "ck_"
#define CHECKPOINT_ID_SIZE 16

/* One connection, for one thread. */
struct history;

/*
 * Until it is closed, the history stays as it was at this moment, so a plan can rely on its
 * contents. It keeps no save waiting. ENOENT if the sandbox has no history yet.
 */
int history_open(const char *store, struct history **history, struct error *err);
void history_close(struct history **history);
#define owned_history owned_by(history_close)

enum entry_source {
    SOURCE_START,
    SOURCE_CALL,
    SOURCE_JOB,
    SOURCE_TERMINAL,
    SOURCE_EDITOR,
    SOURCE_HOST,    /* a person, in a mounted folder */
    SOURCE_SANDBOX, /* some other process of the sandbox */
    SOURCE_MIXED,   /* merged from entries of several sources */
};
extern const char *const entry_source_names[];
enum entry_source entry_source_named(const char *name);

struct history_entry {
    int64_t number; /* grows with time, and has gaps */
    char id[CHECKPOINT_ID_SIZE];
    char previous[CHECKPOINT_ID_SIZE]; /* empty in the first entry */
    int64_t time;                      /* microseconds since the epoch */
    enum entry_source source;
    json_t *details; /* of {operation, detail, requestId, user, key, job}, those that are known */
    int64_t merged;  /* how many entries it stands for: more than 1 once it has been thinned */
    int64_t added, modified, deleted;
    json_t *first_paths; /* a few of its changes, source first, as history_list shows them */
    bool only_appends;   /* each change made a file longer and kept its start, as a log grows */
    bool only_by_host;   /* the host may have made each change */
};

void history_entry_free(struct history_entry *entry);
#define owned_entry owned_by(history_entry_free)

/* These replace what `entry` held. It must start as zeros. */
/* By a checkpoint's id, or by that of a snapshot that pins it. ENOENT says what became of it. */
int history_find(struct history *history, const char *id, struct history_entry *entry,
                 struct error *err);
/* The newest entry below `number`; HISTORY_END gives the newest of all. Returns 0 if none is. */
int history_entry_before(struct history *history, int64_t number, struct history_entry *entry,
                         struct error *err);
#define HISTORY_END INT64_MAX
/* The same among those that changed something at or below one of `paths`. */
int history_entry_touching(struct history *history, int64_t number, const json_t *paths,
                           struct history_entry *entry, struct error *err);

struct history_change {
    const char *path;
    struct saved_version before, after;
    bool by_host; /* at least in part */
};

/*
 * Gets changes in the order of their paths' bytes, so a folder comes before what it holds. It may
 * call the other functions of this file. What it returns, if not 0, ends the walk and is its
 * result.
 */
typedef int change_visitor(const struct history_change *change, void *context, struct error *err);

/*
 * The net changes from the checkpoint of entry number `from` to that of `to`, which may be the
 * earlier one. An entry's own changes are those from `number - 1` to `number`. `paths` is NULL for
 * all, or an array of texts, each of which takes in what lies below it.
 */
int history_changes(struct history *history, int64_t from, int64_t to, const json_t *paths,
                    change_visitor *visit, void *context, struct error *err);
/* The net changes from what a fork was made of until now. Retention keeps both sides. */
int history_changes_since_origin(struct history *history, const json_t *paths,
                                 change_visitor *visit, void *context, struct error *err);

/*
 * The version of the last save. Returns 0, with `version` all zeros, if history has never seen the
 * path: it is then as the sandbox's base has it, if there is a base, and otherwise absent.
 */
int history_current(struct history *history, const char *path, struct saved_version *version,
                    struct error *err);

/*
 * Finds the newest entry after `number` that changed `path`; with `by_host`, the newest in which
 * the host did. Returns 0 if there is none.
 */
int history_last_change(struct history *history, const char *path, int64_t number, bool by_host,
                        struct history_entry *entry, struct error *err);

/* What entry `number` did to one path, which `change` borrows. Returns 0 if it did nothing. */
int history_change_of(struct history *history, int64_t number, const char *path,
                      struct history_change *change, struct error *err);

/* Gets content in order, in pieces of at most CONTENT_CHUNK_SIZE. */
typedef int content_sink(const void *bytes, size_t size, void *context, struct error *err);
#define CONTENT_CHUNK_SIZE (256 * KIB)

/* A file's bytes or a link's target. ENODATA unless its state is CONTENT_SAVED. */
int history_read(struct history *history, const struct saved_version *version, content_sink *sink,
                 void *context, struct error *err);
/* The same into memory. The caller checks the version's size first. */
int history_load(struct history *history, const struct saved_version *version, struct buffer *into,
                 struct error *err);
