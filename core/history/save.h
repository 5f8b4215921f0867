/*
 * Brings a sandbox's history up to date, by pulling changes from its guest. Saves of one sandbox
 * wait for each other. Nothing is saved while history is off, or the sandbox is not running.
 */
#pragma once

#include "core/call/call.h"
#include "store/history/history.h"

/* Saves all that has changed, busy files too. Whatever relies on the history calls this first. */
int history_save(const struct sandbox *sandbox, struct error *err);
/* Makes the store of a running sandbox, if its workspace has never changed and so it has none. */
int history_start(const struct sandbox *sandbox, struct error *err);
/* As history_save(), but a large file that keeps changing may wait. */
int history_save_lightly(const struct sandbox *sandbox, struct error *err);
/* For the background worker: that, and then retention. */
int history_maintain(const struct sandbox *sandbox, struct error *err);

/*
 * Saves what the call has changed as its own entry, whose id becomes the result's `checkpoint`. A
 * large change gets its id now, and is saved just after. A failure is only noted in the result.
 *
 * The dispatcher does this when the guest has reported changes. A handler calls it to add `details`
 * to the entry, and then the entry is complete on return. `details` may be NULL.
 */
void history_save_call(struct call *call, const json_t *details);
/* Saves what is not the call's own. It fails only if the client has gone, and notes the rest. */
int history_save_before_call(struct call *call, struct error *err);

/* Ties the sandbox, until it stops, to the history of the folders that it is about to mount. */
int history_before_start(const struct sandbox *sandbox, struct error *err);
/* Before a pause, or with `stops` a stop. A guest cannot hold either up for long. */
void history_save_last(const struct sandbox *sandbox, bool stops);
/* After history_save_last(), the next guest trusts that no file has changed. This withdraws that.
 */
void history_distrust(const char *sandbox);

/*
 * A restore of a snapshot replaces the base. So the files that only the base has are saved before
 * it, which needs a guest. Before the sandbox starts again, the restore gets its entry. Failures
 * are only noted.
 */
bool history_needs_base(const struct sandbox *sandbox);
void history_save_base(struct call *call);
void history_note_restore(struct call *call);

/* Removes all the stores of a sandbox whose guest has gone. */
void history_delete(const char *sandbox);
