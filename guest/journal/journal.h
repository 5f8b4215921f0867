/*
 * The journal knows which paths in the workspace have changed since the last save, and who changed
 * them. It starts when the host first asks for history. proto/history.h has the host's side.
 */
#pragma once

#include "guest/journal/path_set.h"
#include "guest/task.h"
#include "proto/history.h"

/* A call that may change files, while it runs. */
struct journal_call {
    struct journal_call *next;
    json_t *author;     /* NULL if the journal has not taken the call */
    bool wants_changes; /* the host saves them when it ends, unlike those of a call from the bus */
    uint64_t changes_before;
};

/* Fails with ERROR_UNSAVED where the task allows that. The call must then not run. */
int journal_begin_call(struct journal_call *call, const struct task *task,
                       const struct operation *operation, struct error *err);
/* Returns the reply's "changes", or NULL. */
json_t *journal_end_call(struct journal_call *call);
/* Says that a job or the like has ended, with all its output. */
void journal_note_exit(void);

/* What one save takes from the journal. */
struct batch {
    json_t *head; /* NULL if there is nothing to save */
    struct path_set paths;
    bool by_host, no_store, thorough;
    /* In place of `paths`: a large file that has been deleted with its last version unsaved. */
    char *deleted_path;
    int deleted_file;
};

/* Takes the arguments of "guest_save", and waits for other saves. journal_end_save() must follow.
 */
int journal_begin_save(const struct task *task, struct batch *batch, struct error *err);
/* Without the cursor that the host committed, the paths are dirty again. Returns `more`. */
bool journal_end_save(struct batch *batch, const char *cursor);
