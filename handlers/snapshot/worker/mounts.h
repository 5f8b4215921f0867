/*
 * What a snapshot's diff and restore do about mounted folders. A layer cannot show or undo a change
 * in a folder of the host's, so they go through the checkpoint that the snapshot pins.
 */
#pragma once

#include "core/call/call.h"
#include "proto/supervisor.h"

/* Whether the call's sandbox has a history in which the snapshot of this id pins a checkpoint. */
bool mounts_are_pinned(const struct call *call, const char *id);

/* For a snapshot that has just been described: says what a restore of it will leave alone. */
void mounts_explain_snapshot(const struct call *call, json_t *result);

/*
 * Adds the changes in mounts to the result, or says which are not compared. `request`, which is for
 * the rest of the diff, then leaves them out. `from` and `to` are snapshots' rows; without `to`,
 * the later side is the call's sandbox.
 */
void mounts_diff(struct call *call, const json_t *from, const json_t *to,
                 struct snapshot_request *request, json_t *result);

/* Restores what it can in the mounts of a running sandbox, and names the others. */
int mounts_restore(struct call *call, const char *id, json_t *result, struct error *err);
