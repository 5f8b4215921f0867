/* JSON as editors keep their settings: with comments and trailing commas. */
#pragma once

#include "lib/json.h"

/* As json_parse(). An error gives the line in `bytes`. */
int jsonc_parse(const char *bytes, size_t size, json_t **value, struct error *err);
