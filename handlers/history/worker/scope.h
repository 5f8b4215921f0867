/* The part of the workspace that a diff, an undo, a restore or an apply is about. */
#pragma once

#include "core/call/call.h"
#include "proto/diff_rows.h"
#include "proto/guest.h"
#include "store/history/history.h"

/* The call's `paths` and `path` in one array, which the caller owns; or NULL without any. */
json_t *scope_argument(const struct call *call);
/* With no "." or "..", and "" for the root. The caller frees it. */
char *scope_absolute(const char *path);
/*
 * Turns paths as a caller gives them into those that store/history/history.h takes. `scope` stays
 * NULL for the whole workspace. EINVAL for a path outside it.
 */
int scope_parse(const json_t *paths, json_t **scope, struct error *err);
/* The length of the longest path of `scope` that holds `path`, or 0. */
size_t scope_named_length(const json_t *scope, const char *path);
/* diff_rows_add() for a path of the history. */
void scope_add_row(struct diff_rows *rows, const json_t *scope, const char *path, unsigned before,
                   unsigned after);

/* Brings the sandbox's history up to date, and opens it. The errors say why there is none. */
int scope_open_history(const struct sandbox *sandbox, struct history **history, struct error *err);
