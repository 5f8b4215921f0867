/*
 * The state folders that use an image folder. Only they know which builds are in use, so each
 * server leaves a link to its own there, for `hutch image prune`.
 */
#pragma once

#include "lib/error.h"

int image_users_add(const char *folder, const char *state_dir, struct error *err);
/* Takes a stopped instance off the list if it has nothing that needs a build. */
void image_users_drop_if_empty(const char *folder, const char *state_dir);
