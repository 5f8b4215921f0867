/* What commands print for people and for scripts. */
#pragma once

#include "lib/json.h"

/* How many bytes at the start are UTF-8 without a control character, which could steer a terminal.
 */
size_t harmless_prefix(const char *bytes, size_t size);
/* For text from a sandbox: these print "?" for each other byte. */
void print_plain(FILE *to, const char *text);
void complain(const char *message);

void print_json(const json_t *value);
/* `rows` is an array of objects, and `columns` names at most 12 of their members. */
void print_table(const json_t *rows, const char *const *columns);
