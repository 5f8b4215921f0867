/*
 * Writes a save into a store. proto/history.h says what its records mean; they are untrusted.
 *
 * A long save commits as it goes. Each change that it has committed is true, and the cursor moves
 * only at the end, so after a crash the next save brings the rest.
 */
#pragma once

#include "lib/text.h"
#include "proto/history.h"
#include "store/history/content.h"

/* A larger file is recorded without its content. */
#define HISTORY_FILE_LIMIT (512 * MIB)

struct save_state {
    char cursor[NAME_MAX_SIZE + 1]; /* empty before the first save */
    bool started;                   /* until then, a save only makes the first entry */
    bool ignores_base;              /* a path without a row is absent, whatever the base has */
    int64_t open_entry;             /* the next save of the same author goes on with it */
    int64_t promised;               /* an entry whose id was given out before its changes came */
};

struct author {
    enum entry_source source;
    const json_t *details;
    bool goes_on;   /* a call that is still running */
    bool lists_all; /* the save compares the whole workspace */
};

struct history_writer {
    struct history *history; /* NULL until it is opened */
    uint64_t limit;          /* on the store's size */
    bool copies_base;        /* it also saves the files that only the base has */
    struct save_state state;

    /* Of the save that is under way. */
    struct author author;
    int64_t entry;
    uint64_t room, uncommitted;
    uint64_t used_at_first; /* the store's size at the first frame, or 0 */
    bool has_trees;
    json_t *read_once; /* by stamp: the hash of a large content, or null until that has come */
};

/*
 * Makes the store if there is none. Its limit never falls, or an agent could flush it by lowering
 * the sandbox's. The caller holds history_lock() until history_writer_close().
 */
int history_writer_open(struct history_writer *writer, const char *store, struct error *err);
void history_writer_close(struct history_writer *writer);
/* For a new store of a sandbox whose files were just its base's: makes the first entry. */
void writer_start_at_base(struct history_writer *writer);
/* Stores `state` and all else. It does not wait for the disk. */
int writer_commit(struct history_writer *writer, struct error *err);

/* What one record does to the store. */
struct path_update {
    struct history_record record;
    uint8_t wants;   /* HISTORY_WANT_* */
    uint8_t repeats; /* the same bits, for contents that an earlier record brings */
    struct saved_version before, after;
    uint64_t stamp, stamp_before;
    bool is_ignored, has_row, is_change, appends;
};

/* A save is these, in this order. The author's details are borrowed until its end. */
void writer_begin(struct history_writer *writer, struct author author);
/* Before each frame of records. ERROR_LIMIT_REACHED or ENOSPC if there is no room even for rows. */
int writer_check_room(struct history_writer *writer, struct error *err);
void writer_plan(struct history_writer *writer, struct path_update *update);
/* Returns false if there is no room for these bytes, which go beyond the record's size. */
bool writer_allow_growth(struct history_writer *writer, uint64_t bytes);
/* Commits now and then. It is told of each path and each piece of content. */
int writer_progress(struct history_writer *writer, uint64_t bytes, struct error *err);
/* Takes the version that ends a wanted content. `content` has its bytes, as far as they fitted. */
void writer_take_content(struct path_update *update, int want, const struct history_version *read,
                         struct content_writer *content);
void writer_apply(struct history_writer *writer, struct path_update *update);
int writer_end(struct history_writer *writer, const char *cursor, struct error *err);

/* For a call that has ended: completes the details of the entries that were saved while it ran. */
void writer_claim(struct history_writer *writer, struct author call, int64_t began);
/* Makes the entry into which the call's changes will go. */
void writer_promise(struct history_writer *writer, struct author call);
