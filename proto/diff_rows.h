/*
 * The list of paths in a diff. Source comes first. Then .git and each folder that tools make again
 * has one row, which counts the changes in it.
 */
#pragma once

#include "proto/field.h"

extern const struct field diff_row_fields[];
/* Of a path that an undo, a restore or an apply could not change. */
extern const struct field path_reason_fields[];

/*
 * The length of the start of `path` that names a folded folder, or 0 if there is none. The first
 * `named` bytes are a path that the caller asked for, which is never folded.
 */
size_t diff_folded_length(const char *path, size_t named, bool is_folder);

struct diff_rows {
    size_t room; /* the bytes that are left for rows, and for whatever else shares them */
    bool truncated;
    json_t *source, *folded;
};

void diff_rows_free(struct diff_rows *rows);
#define owned_diff_rows owned_by(diff_rows_free)

/*
 * Adds the change of an absolute path from one st_mode to another, where 0 is nothing. A folder
 * must come before what it holds. Returns false, and sets `truncated`, if there is no room.
 */
bool diff_rows_add(struct diff_rows *rows, const char *path, size_t named, unsigned before,
                   unsigned after);
/* Appends to the result's `changes`, and sets `truncated` unless it is set. */
void diff_rows_finish(const struct diff_rows *rows, json_t *result);
