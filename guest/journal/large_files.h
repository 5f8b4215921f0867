/*
 * A large file that keeps changing is read seldom. While its latest version is unsaved, the file is
 * held open, so that this version can still be saved if the file is deleted. Safe from any thread.
 */
#pragma once

#include "guest/journal/path_set.h"
#include "guest/journal/view.h"

#define LARGE_FILE_SIZE (4 * MIB)

/* Says that a save has read the file at `path` in this state. */
void large_files_note_read(const char *path, const struct stat *info);
/* For each file that a save lists. Returns whether it has changed, and must wait for a later one.
 */
bool large_files_put_off(struct view *view, const struct sighting *sighting, bool thorough);

/* Adds to `dirty` those whose wait ends by `time`. */
void large_files_take_due(int64_t time, struct path_set *dirty);
/* When the next wait ends, or NO_DEADLINE. */
int64_t large_files_next_due(void);

/* Finds one that was deleted while it waited. The caller owns its descriptor and its path. */
int large_files_take_deleted(char **path);
