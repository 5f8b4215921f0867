/* An entry of a workspace's history, as callers see it. */
#pragma once

#include "proto/field.h"

#define HISTORY_PAGE_LIMIT 200

extern const struct field history_entry_fields[];
