/* The operations that are tools. A selection such as "shell,file_read" names families and tools. */
#pragma once

#include "handlers/operation.h"

int tools_check_selection(const char *selection, struct error *err);
/* Whether the operator has left the operation on. */
bool tools_enabled(const struct operation *operation);

/* A NULL selection takes all that are enabled. */
const struct operation *tools_find(const char *name, const char *selection);
json_t *tools_describe(const char *selection);
