/* What a command of the history acts on: a sandbox, and the checkpoints and paths of its operands.
 */
#pragma once

#include "cli/api.h"

/* clang-format off */
#define SELECTION_OPTIONS                                                                          \
    { .name = "sandbox", .aliases = "s", .type = FIELD_NAME,                                       \
      .help = "Id or name. $HUTCH_SANDBOX, or the one that has this folder." },                    \
    JSON_OPTION, SERVER_OPTIONS
#define PATHS_HELP                                                                                 \
    "A PATH is relative to /workspace, or in a mounted folder to the current folder."
/* clang-format on */

/* The command did its work, except for files whose contents the history lacks. */
#define EXIT_INCOMPLETE 3

struct selection {
    struct api api;
    char *sandbox;       /* what `api` points to, if the current folder chose it */
    json_t *checkpoints; /* ids, in the order of the operands */
    json_t *paths;       /* absolute in the sandbox; NULL for all */
};

void selection_free(struct selection *selection);
#define owned_selection owned_by(selection_free)

/*
 * Connects, and never creates a named sandbox. Up to `most_checkpoints` of the first operands may
 * be checkpoints, and the rest are paths.
 */
int selection_open(const json_t *options, char *const *operands, size_t most_checkpoints,
                   struct selection *selection, struct error *err);

/* Appends to `checkpoints`. Each "^" after the id goes back one entry, as in git. */
int selection_add_checkpoint(struct selection *selection, const char *name, struct error *err);

/* One page of history_list, for the selection's paths. `before` may be NULL. */
int selection_list(const struct selection *selection, const char *before, int64_t limit, bool fold,
                   json_t **page, struct error *err);

/* Calls a tool with `arguments`, which it borrows and adds the paths to. */
int selection_call(const struct selection *selection, const char *tool, json_t *arguments,
                   json_t **result, struct error *err);
