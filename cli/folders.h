/* Where the folders are when no option names them, and where our own files are. */
#pragma once

#include "lib/json.h"

/* In rootless mode the user's own; for a client, those if the user's server is running. */
const char *default_state_dir(void);
/* For rootless mode: sets each of the two folders in `options` that `given` does not name. */
int folders_make_rootless(const json_t *given, json_t *options, struct error *err);

/* `path` beneath the prefix under which `program` is installed. */
char *installed_path(const char *program, const char *path);
