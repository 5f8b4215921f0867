/* Rows of the sandboxes table. */
#pragma once

#include "store/tables/sandbox_settings.h"
#include "store/tables/tenants.h"

enum sandbox_state {
    SANDBOX_CREATING,
    SANDBOX_RUNNING,
    SANDBOX_PAUSED,
    SANDBOX_STOPPED,
    SANDBOX_FAILED,
    SANDBOX_DELETING,
    SANDBOX_GONE, /* it has no row */
};
extern const char *const sandbox_state_names[];

struct sandbox {
    json_t *row; /* owns the strings below */
    const char *id, *name, *reason, *created_at;
    const char *owner, *user, *tenant_id, *tenant; /* an id and a name for each */
    enum sandbox_state state;
    struct sandbox_settings settings;
};

void sandbox_free(struct sandbox *sandbox);
#define owned_sandbox owned_by(sandbox_free)

/* Both replace what `sandbox` held. The first finds anybody's, so its caller checks access. */
int sandboxes_find_by_id(const char *id, struct sandbox *sandbox, struct error *err);
int sandboxes_find_by_name(const char *owner, const char *name, struct sandbox *sandbox,
                           struct error *err);
/* The one answer for a sandbox that is not there and for one that is someone else's. */
int sandboxes_not_found(const char *id_or_name, struct error *err);

int sandboxes_of_user(const char *owner, json_t **rows, struct error *err);
int sandboxes_of_tenant(const char *tenant_id, json_t **rows, struct error *err);
int sandboxes_of_node(const char *node, json_t **rows, struct error *err);
/* These four give only this node's. The second: those that are being made, started or deleted. */
int sandboxes_of_tenant_here(const char *tenant_id, json_t **rows, struct error *err);
int sandboxes_unsettled(const char *made_before, json_t **rows, struct error *err);
int sandboxes_expired(json_t **rows, struct error *err);
int sandboxes_perhaps_idle(json_t **rows, struct error *err);
/* {cpus, memory, disk, maxInstances}: what counts against the tenant's quota, with snapshots. */
int sandboxes_sum(const char *tenant_id, json_t **sums, struct error *err);

void sandbox_from_row(json_t *row, struct sandbox *sandbox);
/* Declares `each`, and makes it each of `rows` in turn. The outer loop only declares the index. */
#define each_sandbox(each, rows)                                                                   \
    for (size_t next_row = 0; next_row == 0; next_row++)                                           \
        for (owned_sandbox struct sandbox each = { 0 };                                            \
             sandbox_from_next(rows, &next_row, &(each));)
bool sandbox_from_next(const json_t *rows, size_t *index, struct sandbox *sandbox);
struct tenant_settings sandbox_tenant_settings(const struct sandbox *sandbox);

bool sandbox_is_shared_with(const struct sandbox *sandbox, const char *user_id);
/* Running or paused. */
bool sandbox_has_processes(const struct sandbox *sandbox);
/* Whether its CPUs and memory count, against a quota or a node. */
bool sandbox_is_live(const struct sandbox *sandbox);
/* Its node is. The row keeps the state that it last had. */
bool sandbox_is_lost(const struct sandbox *sandbox);
/* Sets "state" and "reason" as callers see them. */
void sandbox_describe_state(const struct sandbox *sandbox, json_t *into);
/* For what Hutch does to it by itself. */
json_t *sandbox_audit_entry(const struct sandbox *sandbox, const char *operation);

struct new_sandbox {
    const char *owner;
    const char *name; /* without one it is named by its id */
    const struct sandbox_settings *settings;
    const char *request_key, *request_digest; /* may be NULL */
    const char *except_node; /* for placement: one that has just failed to make it */
};
/* Adds a row in the state "creating". */
int sandboxes_insert(const struct new_sandbox *row, const char *node, struct sandbox *sandbox,
                     struct error *err);
/* The one that an earlier request with that key made. Leaves `sandbox` alone if there is none. */
int sandboxes_find_by_request(const struct new_sandbox *row, struct sandbox *sandbox,
                              struct error *err);
/* Updates the row and `sandbox`. SANDBOX_GONE deletes the row. */
int sandboxes_set_state(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
                        struct error *err);
/* Updates the row and `sandbox`. */
int sandboxes_update(struct sandbox *sandbox, const char *name,
                     const struct sandbox_settings *settings, struct error *err);
/* Makes it "stopped", but one that counts as live goes on doing so. */
int sandboxes_set_restarting(struct sandbox *sandbox, const char *reason, struct error *err);
/* Makes it count as live until its state is next set. */
int sandboxes_set_starting(const struct sandbox *sandbox, bool starting, struct error *err);
int sandboxes_put_off_idle_check(const struct sandbox *sandbox, int64_t seconds, struct error *err);
/* For the result of the next call in it, unless its state changes first. */
int sandboxes_leave_notice(const struct sandbox *sandbox, const char *notice, struct error *err);
/* Of many calls, one gets it. NULL when there is none. */
const char *sandboxes_take_notice(const struct sandbox *sandbox);
/* On this node. */
int sandboxes_mark_all_stopped(const char *reason, struct error *err);
