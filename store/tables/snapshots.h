/* Rows of the snapshots table. Only those that are "ready" are found, unless a function says so. */
#pragma once

#include "lib/json.h"
#include "proto/key.h"
#include "proto/supervisor.h"

/* The one answer for a snapshot that is not there and for one that is someone else's. */
int snapshots_not_found(const char *id_or_name, struct error *err);

/* Anybody's, so the caller checks who may see it. */
int snapshots_find_by_id(const char *id, json_t **row, struct error *err);
/* The user's newest of that name from each sandbox, and among imports. */
int snapshots_select_named(const char *owner, const char *name, json_t **rows, struct error *err);
/* 1 if one of the user's that no agent owns has that name. */
int snapshots_person_has_name(const char *owner, const char *name, struct error *err);
/* `row` stays NULL when the sandbox has none. */
int snapshots_find_latest(const char *sandbox, json_t **row, struct error *err);

struct snapshot_filter {
    const char *tenant_id;
    const char *viewer;  /* only this user's and the shared ones; or NULL */
    const char *sandbox; /* may be NULL */
    const json_t *reach; /* if not NULL: only of the sandboxes whose ids are its keys, */
    const char *key_id;  /* or made by this agent's key */
    int64_t limit;       /* the newest so many */
};
/* Oldest first. */
int snapshots_select(const struct snapshot_filter *filter, json_t **rows, struct error *err);
/* The id and details of each checkpoint that is tied to the sandbox, oldest first. */
int snapshots_select_checkpoints(const char *sandbox, json_t **rows, struct error *err);
/* Those that would outlast the sandboxes of a user, or of a tenant. Either id may be NULL. */
int64_t snapshots_count_kept(const char *user_id, const char *tenant_id, struct error *err);
/* This node's, in any state. `tenant_id` may be NULL. */
int snapshots_in_state(const char *state, const char *tenant_id, json_t **rows, struct error *err);
/* The `sandbox_id` of one in any state. */
int snapshots_find_origin(const char *id, json_t **row, struct error *err);
/* For a cluster: the node of one in any state, and all that a drain of this one must move. */
int snapshots_find_node(const char *id, json_t **row, struct error *err);
int snapshots_select_movable(json_t **rows, struct error *err);

/* On this node. */
struct snapshot_usage {
    int64_t kept;        /* bytes of the user's layers, in any state, but for those that follow */
    int64_t checkpoints; /* bytes of everybody's checkpoints that can give way */
    int64_t replaced;    /* the part of `kept` that restores have saved */
    int64_t imports;     /* how many the user has under way */
};
/* `user_id` may be NULL. */
int snapshots_sum_usage(const char *user_id, struct snapshot_usage *usage, struct error *err);

struct new_snapshot {
    char id[SNAPSHOT_ID_SIZE];
    const char *tenant_id, *owner, *kind;
    const char *sandbox, *name, *tied_to, *previous; /* each may be NULL */
    const char *agent_key;                           /* NULL if it is a person's */
    const json_t *details, *restrictions;
    bool copies_mounts; /* not stored: see snapshot_take() */
};
/* In the state "creating". */
int snapshots_insert(const struct new_snapshot *snapshot, struct error *err);
int snapshots_mark_ready(const char *id, const struct supervisor_reply *layer, struct error *err);
/* Returns 1 or 0. */
int snapshots_is_in_state(const char *id, const char *state, struct error *err);
int snapshots_set_state(const char *id, const char *from, const char *to, struct error *err);
/* A name or sharing unties it. What is NULL stays. `by_person` takes it from the agents. */
int snapshots_update(const char *id, const json_t *name, const json_t *shared, bool by_person,
                     struct error *err);
int snapshots_tie(const char *id, const char *sandbox, struct error *err);
/* Deletes the row. What it shared now counts for those that it shared it with. */
int snapshots_forget(const char *id, struct error *err);
/* Of one that has been released: whether its layer has gone from this node. */
bool snapshot_layer_is_collected(const char *id);
int snapshots_forget_if_collected(const char *id, struct error *err);
/* The same for all that are "released". `tenant_id` may be NULL. */
int snapshots_forget_collected(const char *tenant_id, struct error *err);

/* These mark rows as "deleting", for the background worker. */
int snapshots_drop_tied(const char *sandbox, struct error *err);
int snapshots_drop_checkpoint(const char *id, struct error *err); /* unless it is named by now */
int snapshots_drop_old_checkpoints(const char *sandbox, int64_t kept, struct error *err);
/* The bytes of this node's checkpoints that can give way, of the user who has most. */
int64_t snapshots_most_spare(struct error *err);
/*
 * This node's oldest checkpoint of the sandbox that has most in them, of the user who has most.
 * `row` gets its id, tenant_id and tied_to, or stays NULL if there is none.
 */
int snapshots_drop_spare_checkpoint(json_t **row, struct error *err);
/* Those whose owner has gone, or the sandbox that they are tied to. */
int snapshots_drop_orphans(struct error *err);
