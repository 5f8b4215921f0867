/* The newest console messages, requests and downloads of all tabs. */
#pragma once

#include "handlers/browser/guest/tabs.h"

#define JOURNAL_SIZE 500

/* `tab` is NULL for an event of the browser itself. */
void journal_take_event(const struct tab *tab, const char *method, const json_t *params);

/* Borrowed: the entries of "console", "network" or "downloads", oldest first. */
json_t *journal_entries(const char *kind);

/* Has Chromium save downloads where we expect them. Another client may have changed that. */
void journal_direct_downloads(void);
/* How many downloads have ever begun, and how many after the first `skipped` are in a state. */
int64_t journal_downloads_begun(void);
int journal_count_downloads(int64_t skipped, const char *state);
/* The paths of those that finished since this was last called, or NULL. */
json_t *journal_take_finished(void);
