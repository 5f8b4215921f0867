/*
 * The SQL store. Statements are string constants with $1, $2, ... for their parameters, which
 * `format` and what follows it give as json_pack() would: "[ss]", id, name. An object or array
 * goes in as JSON text. Safe from any thread.
 */
#pragma once

#include "lib/json.h"

/* With `migrate`, creates the database or brings it up to date; only one process may do that. */
int sql_open(const char *path, bool migrate, struct error *err);
void sql_close(void);

/* `rows` becomes an array of objects, keyed by column name. */
int sql_select(json_t **rows, struct error *err, const char *statement, const char *format, ...);
/* The same for a statement that may take long. It delays only others of its kind. */
int sql_search(json_t **rows, struct error *err, const char *statement, const char *format, ...);
/* The first row, or ENOENT. */
int sql_find(json_t **row, struct error *err, const char *statement, const char *format, ...);
/*
 * Like sql_select() and sql_find(), by one or two texts, for what every call asks. The answer is
 * remembered until the database next changes, in any process, and is shared: it must not be
 * altered.
 */
int sql_recall_all(json_t **rows, struct error *err, const char *statement, const char *first,
                   const char *second);
int sql_recall(json_t **row, struct error *err, const char *statement, const char *first,
               const char *second);
/* Durable on return. Gives the number of rows changed; EEXIST when a uniqueness rule refused. */
int sql_change(struct error *err, const char *statement, const char *format, ...);
/* The same without waiting for the disk. A power cut may undo it, until the next durable change. */
int sql_draft(struct error *err, const char *statement, const char *format, ...);
/* In one transaction, once for each of `rows`: objects, whose members are the :name parameters. */
int sql_change_each(struct error *err, const char *statement, const json_t *rows);

const char *sql_library_version(void);
