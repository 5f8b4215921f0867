/*
 * How a guest hands the changes in /workspace to the host, which keeps their history. The guest has
 * a journal of dirty paths, and the host pulls them in a save. All that a guest sends is untrusted.
 *
 * Calls. A request's member "history" is an enum history_request. Its reply, an error too, then has
 * the member "changes" if /workspace changed while the call ran: {paths, bytes} estimate what is
 * still unsaved, and are 0 if another save has taken it all. Between calls, the relay's feed gets
 * {"unsaved": {}}, and gets it again until a save has committed. A guest of the release ignores
 * "history", and answers a save with EPROTO.
 *
 * A save is the operation "guest_save". It takes the changes of one author, the host's first. Saves
 * wait for one another. One that is cut short changes nothing in the journal.
 *
 *     host    the arguments: `cursor`, the store's, which is absent if there is no store;
 *             `thorough`, to pass over no file as busy; `final`, if the sandbox is about to stop
 *     guest   {"head": history_head_fields}; or the result at once, if there is nothing to save
 *     any number of times:
 *       guest   a data frame of records
 *       host    a data frame with a byte of HISTORY_WANT_* for each record
 *       guest   each wanted content, in order, the base's first: data frames of its bytes, an empty
 *               one, and one with a struct history_version. That replaces the record's version,
 *               even its kind. The bytes count only if it is HISTORY_READABLE, and of their size.
 *     guest   an empty data frame
 *     host    {"committed": the cursor that the store has now}: the head's, or else the one of the
 *             arguments ("" for none) if the save changed nothing and the host wrote nothing
 *     guest   {"result": {more}}, where `more` says that another author's changes wait
 *
 * The cursor ties a journal to a store. Given one that it does not expect, a guest lists the whole
 * workspace. The cursor of a final save may be HISTORY_CLEAN_CURSOR, which a new guest expects. The
 * host must drop that one, durably, before the files can change unseen: when it sends it to a
 * guest, when history is turned off, and when the sandbox's files are replaced.
 */
#pragma once

#include <stdint.h>

#include "proto/field.h"

enum history_request {
    HISTORY_OFF,
    /* A call that may change files fails with ERROR_UNSAVED if changes wait. It has done nothing.
     */
    HISTORY_ON,
    /* The same, and there is no store: a new guest that finds no files of its own needs no save. */
    HISTORY_NO_STORE,
    /* The call runs in any case: it was refused once, or it is an upload, which saves first. */
    HISTORY_REGARDLESS,
};

#define HISTORY_CLEAN_CURSOR "clean"

/*
 * `cursor`; `author`, which is "call", "job", "terminal", "editor", "host" or "sandbox"; and what
 * is known of the author: `operation` and `requestId` of a call, the `id` of a job or a terminal,
 * and a job's command or an editor's name as `detail`. With `whole`, the save lists the whole
 * workspace.
 */
extern const struct field history_head_fields[];

enum history_state {
    HISTORY_READABLE,
    HISTORY_GENERATED,  /* a folder that tools make again */
    HISTORY_BUSY,       /* a file that keeps changing; a later save lists it again */
    HISTORY_UNREADABLE, /* also a folder that lies too deep */
};

/* What a path is. FIFOs, sockets, devices and drafts count as nothing. */
struct history_version {
    uint32_t mode; /* as st_mode, of a file, folder or link; all is 0 if nothing is there */
    uint32_t uid, gid;
    uint32_t state; /* enum history_state. What a folder holds is listed only if it is readable. */
    int64_t mtime;  /* nanoseconds since the epoch */
    uint64_t size;  /* 0 for a folder */
    /* Two versions with the same stamp have the same content, under any name. 0 equals no stamp. */
    uint64_t stamp;
};

enum {
    /*
     * This save lists all that is beneath the path, after it. What the store has there and the save
     * does not list is gone, unless it is beneath a folder that is not readable, or left out.
     */
    HISTORY_TREE = 1,
    /* A read-only mount. What the store has at and beneath the path stays as it is. */
    HISTORY_LEFT_OUT = 2,
    /* The host may have made this change, or a part of it, whoever the save's author is. */
    HISTORY_MAYBE_HOST = 4,
};

/*
 * A save lists a path at most once, and a folder before what it holds. It may list what has not
 * changed. A path that is now no folder has nothing beneath it. Where the base has something that
 * is gone, each of its paths gets a record.
 */
struct history_record {
    const char *path; /* "a/b", in any bytes; "" is the workspace, whose version means nothing */
    uint32_t flags;
    struct history_version now;
    /* Nothing, without a base. If the path is untouched, both have the same stamp, and not 0. */
    struct history_version base;
};

/* With "/workspace/" and a NUL, a path fits PATH_MAX. */
#define HISTORY_PATH_LIMIT 4084

/* For a file's bytes, or a link's target. */
enum { HISTORY_WANT_BASE = 1, HISTORY_WANT_NOW = 2 };

void history_record_add(struct buffer *into, const struct history_record *record);
/*
 * Checks the record at `*offset` and moves past it. Returns 1, or 0 at the end, or EPROTO. The path
 * points into `records`, and has no "", "." or ".." in it.
 */
int history_record_next(const struct buffer *records, size_t *offset, struct history_record *record,
                        struct error *err);
/* Checks the frame that ends a content. */
int history_version_decode(const struct buffer *frame, struct history_version *version,
                           struct error *err);

/*
 * The rule for what history leaves out. A folder beneath the workspace is generated if it has one
 * of these names, or holds a file that has one of those.
 */
bool history_is_generated_name(const char *name);
extern const char *const history_generated_markers[];
