/* Makes and merges entries. The caller holds history_lock(), and commits. */
#pragma once

#include "store/history/history.h"

/* Returns the number of a new entry without changes. `details` may be NULL. */
int64_t entry_add(struct history *history, enum entry_source source, const json_t *details);
void entry_set_author(struct history *history, int64_t number, enum entry_source source,
                      const json_t *details);
/* Works out its counts and first paths, once its changes are in. Returns how many it has. */
int64_t entry_summarize(struct history *history, int64_t number);
/* Makes the entries from `first` to `last` one, with the id and the time of the last. */
void entries_merge(struct history *history, int64_t first, int64_t last);
