/*
 * What snapshot_diff and snapshot_restore do with a checkpoint of the call's sandbox. An id may
 * also be that of a snapshot that pins one. `paths` is NULL, or an array of paths as a caller gives
 * them. Both add to what the result already has.
 */
#pragma once

#include "core/call/call.h"
#include "proto/supervisor.h"

/* Whether it has the form of a checkpoint's id. `text` may be NULL. */
bool is_checkpoint_id(const char *text);

/* Finds the call's sandbox for a reader of its history. It starts nothing. */
int checkpoint_find_sandbox(struct call *call, struct error *err);

/* Without `to`, the later side is the workspace as it is now. */
int checkpoint_diff(struct call *call, const char *from, const char *to, const json_t *paths,
                    enum patch_form patch, json_t *result, struct error *err);

/*
 * The sandbox must be running, and none of its processes ends. What the host has changed since is
 * kept. Sets `previousSnapshot`, unless the result has one.
 */
int checkpoint_restore(struct call *call, const char *id, const json_t *paths, json_t *result,
                       struct error *err);
