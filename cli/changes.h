/* Printing changed paths and patches to the output of cli/pager.h. All of it is a sandbox's text.
 */
#pragma once

#include "lib/json.h"

/* A line as `git diff --name-status` has. `kind` is added, modified or deleted; `note` may be NULL.
 */
void print_change(const char *kind, const char *path, bool is_folder, const char *note);
/* The `changes` of a result, and whether there were more. */
void print_changes(const json_t *result);
/* To standard error: a line for each {path, reason} in the list `key` of a result. */
void complain_of_paths(const json_t *result, const char *key, const char *heading);

/* From where `patch` stands. A person gets colour and no control characters, and a file every byte.
 */
void print_patch(FILE *patch);
