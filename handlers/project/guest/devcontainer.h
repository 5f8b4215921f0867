/* The parts of devcontainer.json that mean something without a container runtime. */
#pragma once

#include "lib/json.h"

#define DEVCONTAINER_SIZE_LIMIT (256 * KIB)

/*
 * Reads the file's bytes, which are untrusted. `variables` are those of the sandbox's commands.
 * Gives `plan` these, where the file has any:
 *
 *     env      its variables
 *     command  a bash script that runs its commands in order, and ends at the first that fails
 *     unused   the names of the keys that were passed over
 */
int devcontainer_plan(const char *bytes, size_t size, const json_t *variables, json_t *plan,
                      struct error *err);
