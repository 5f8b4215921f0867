/*
 * The SQL store. Statements are string constants with $1, $2, ... for their parameters, which
 * `format` and what follows it give as json_pack() would: "[ss]", id, name. Safe from any thread.
 */
#pragma once

#include "lib/json.h"

/* With `migrate`, creates the database or brings it up to date; only one process may do that. */
int sql_open(const char *path, bool migrate, struct error *err);
void sql_close(void);

/* `rows` becomes an array of objects, keyed by column name. */
int sql_select(json_t **rows, struct error *err, const char *statement, const char *format, ...);
/* Durable on return. Gives the number of rows changed; EEXIST when a uniqueness rule refused. */
int sql_change(struct error *err, const char *statement, const char *format, ...);

const char *sql_library_version(void);
