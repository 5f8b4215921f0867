/*
 * Copying a store that may be in use, for a backup or a move. A copy is one file. It lies beside
 * other files than the original did, so its first save compares the whole workspace.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "lib/error.h"

/*
 * Holds the store in the file `path` as it is at this moment, until `held` is closed. That keeps no
 * save waiting. ENOENT if there is no store.
 */
int history_hold(const char *path, sqlite3 **held, struct error *err);
void history_let_go(sqlite3 **held);
#define owned_held_history owned_by(history_let_go)

/* Replaces the file `to`, and removes it on failure. ENOSPC unless `reserve` bytes stay free. */
int history_copy(sqlite3 *held, const char *to, uint64_t reserve, struct error *err);
