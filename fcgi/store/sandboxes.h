/* Rows of the sandboxes table. */
#pragma once

#include "lib/json.h"
#include "sandbox/supervisor/protocol.h"

enum sandbox_state {
    SANDBOX_CREATING,
    SANDBOX_RUNNING,
    SANDBOX_STOPPED,
    SANDBOX_FAILED,
    SANDBOX_DELETING,
    SANDBOX_GONE, /* it has no row */
};
extern const char *const sandbox_state_names[];

struct sandbox {
    json_t *row; /* owns the strings below */
    const char *id, *name, *owner, *reason, *created_at;
    enum sandbox_state state;
    json_t *settings;
};

void sandbox_free(struct sandbox *sandbox);
#define owned_sandbox owned_by(sandbox_free)

/* Replaces what `sandbox` held. ENOENT as well for one that belongs to someone else. */
int sandboxes_find(const char *owner, const char *id_or_name, struct sandbox *sandbox,
                   struct error *err);
/* The rows of one owner, or with NULL those left half created or half deleted. */
int sandboxes_select(const char *owner, json_t **rows, struct error *err);
void sandbox_from_row(json_t *row, struct sandbox *sandbox);

/* Adds a row in the state "creating". Without a name it is named by its id. */
int sandboxes_insert(const char *owner, const char *name, const json_t *settings,
                     struct sandbox *sandbox, struct error *err);
/* Updates the row and `sandbox`. SANDBOX_GONE deletes the row. */
int sandboxes_set_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
                        struct error *err);
int sandboxes_mark_all_stopped(const char *reason, struct error *err);
