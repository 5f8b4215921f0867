/*
 * A sandbox has one store for each set of the host's folders that its /workspace has had. The
 * store's name is the sandbox's id, and unless the set is empty, a dash and the set's hash.
 */
#pragma once

#include "lib/json.h"

struct store_name {
    char text[64];
};

/* `folders` has the host's path for each mount point. */
struct store_name store_name_for(const char *sandbox, const json_t *folders);
bool store_name_valid(const char *name);
/* The id of the sandbox. `name` may also be that of one of the store's files. */
struct store_name store_name_sandbox(const char *name);

/* An object whose keys name the stores with files in `folder`: a sandbox's, or with NULL all. */
json_t *store_names_in(const char *folder, const char *sandbox);
