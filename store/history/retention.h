/* What a history keeps, and what gives way. docs/architecture.md has the rules. */
#pragma once

#include "store/history/history.h"

/* With more entries, some are merged. */
#define HISTORY_ENTRY_LIMIT 10000

/*
 * Makes `snapshot` a second id of the newest checkpoint, which is then never thinned away, and
 * keeps its contents. Both take history_lock(), and do nothing if the sandbox has no history.
 */
int history_pin(const char *store, const char *snapshot, struct error *err);
int history_unpin(const char *sandbox, const char *snapshot, struct error *err);
/* These only read, and wait for nothing. */
bool history_is_pinned(const char *store, const char *snapshot);
/* Whether nothing is pinned in it, and it has lain unwritten for as long as entries stay apart. */
bool retention_has_lapsed(const char *store);

/*
 * For a full disk: drops contents until about `bytes` have gone back to the file system, and
 * returns how many did, which is 0 if a save keeps the history busy. Old versions go first, the
 * largest first, and then the copies of files that still exist. What a path was before its first
 * change or at a pin stays. So do the entries, which say what they have lost. Of a
 * sandbox's stores, it takes the least recently written one that has anything to drop.
 */
int64_t history_give_way(const char *sandbox, uint64_t bytes, struct error *err);

/* For the rest, the caller holds history_lock(). `limit` is the one on the store's size. */

/* Before a save: does at once what cannot wait. It is quick unless the store is filling. */
int retention_make_room(struct history *history, uint64_t limit, struct error *err);
/* Whether retention_run() has anything to do. That waits for the disk. */
bool retention_is_due(struct history *history);
int retention_run(struct history *history, uint64_t limit, struct error *err);
