/* The entries that are still in effect, newest first: those that no undo or restore took back. */
#pragma once

#include "store/history/history.h"

struct timeline {
    struct history *history;
    struct history_entry entry;
    int64_t below;
    json_t *undone;
};

/* `undone` is the id of an entry that is about to be undone, or NULL. */
struct timeline timeline_begin(struct history *history, const char *undone);
void timeline_end(struct timeline *timeline);
#define owned_timeline owned_by(timeline_end)

/* Returns 1 with the next `entry`, or 0 after the last. An undo and what it undid are left out. */
int timeline_next(struct timeline *timeline, struct error *err);

bool entry_is_growing_log(const struct history_entry *entry);
/* It is a change, and neither likely the host's nor a growing log. `scope` may be NULL. */
bool entry_is_undone_by_default(const struct history_entry *entry, const json_t *scope);
/* Finds the newest such entry that changed `scope`, which may be NULL. Returns 0 if none did. */
int timeline_find_last(struct history *history, const json_t *scope, struct history_entry *entry,
                       struct error *err);
