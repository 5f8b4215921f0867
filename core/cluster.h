/*
 * All that differs between a single machine and a node of a cluster. core/cluster/modes.c fills in
 * both. A single machine holds every row (see node_holds()), always has room, and has nobody to
 * tell.
 */
#pragma once

#include "store/tables/named_lock.h"
#include "store/tables/sandboxes.h"

struct call;

/* What one node asks of another. core/cluster/methods.c lists the methods. */
struct node_request {
    const json_t *node; /* any row with node, node_address and node_lost */
    const char *method;
    const char *sandbox, *snapshot, *tenant; /* the ids that it is about, or NULL */
    struct call *call;                       /* for whose caller it is asked, or NULL */
    bool brief;       /* it should not wait long for a node that has just gone */
    bool has_history; /* of a sandbox that is offered */
};

/* Work that the background worker repeats on a thread of its own. */
struct periodic_job {
    const char *name; /* follows "cannot" in the log */
    int (*run)(struct error *err);
    int64_t period_ms;
};

struct cluster {
    /* Claims a PostgreSQL database. `folders` has the ids in the state folder, as its keys. */
    int (*join)(const json_t *folders, struct error *err);
    /* Whether the database answers, and any other nodes know that this one is there. */
    bool (*is_ready)(void);
    /* As nodes_select_described(). */
    int (*select_nodes)(const char *name, json_t **rows, struct error *err);
    const struct periodic_job *jobs; /* ends with { 0 } */
    const char *key_renewal;         /* tells how a built-in key comes back after it is revoked */

    /* The most that a sandbox can be given, as in capacity_here(); and its name in messages. */
    int (*find_largest)(json_t **capacity, struct error *err);
    const char *largest_name;
    /*
     * These refuse with ERROR_NO_CAPACITY, or else may take `lock`, which keeps the room until the
     * caller has changed the row. `node` stays NULL on a single machine.
     */
    int (*place)(const char *tenant, const struct new_sandbox *row, struct named_lock *lock,
                 json_t **node, struct error *err);
    int (*reserve_start)(const struct sandbox *sandbox, bool despite_drain, struct named_lock *lock,
                         struct error *err);
    int (*reserve_growth)(const struct sandbox *sandbox, const struct sandbox_settings *larger,
                          struct named_lock *lock, struct error *err);
    /* ERROR_OTHER_NODE, with the call's `elsewhere`, if another node should take the import. */
    int (*place_import)(struct call *call, struct error *err);
    /* Whether a creation that failed with `status` may succeed on another node. */
    bool (*blames_node)(int status);
    /* Moves a stopped sandbox, whose lock is held, to a node with room to start it. */
    int (*move)(struct sandbox *sandbox, struct error *err);

    /* Sees to it that this node has the snapshot's layer. `call` may be NULL. */
    int (*fetch_snapshot)(struct call *call, const char *id, struct error *err);
    /* Copies the store of another node's sandbox to this node's store `name`. */
    int (*fetch_history)(const struct sandbox *sandbox, const char *name, struct error *err);
    /* Has the node of a snapshot that is "deleting" finish that. */
    int (*release_snapshot)(const char *id, struct error *err);

    /* Runs the call on the node that it needs. ERROR_OTHER_NODE if that has changed meanwhile. */
    int (*forward)(struct call *call, const json_t *given, json_t *result, struct error *err);
    /* `result` may be NULL. */
    int (*ask)(const struct node_request *request, json_t *result, struct error *err);
    /* Asks all other nodes about a tenant. One that misses it catches up by itself. */
    void (*broadcast)(const char *method, const char *tenant_id);
};

/* Set by cluster_choose_mode(), before any thread starts. */
extern const struct cluster *cluster;
