#include "core/cluster/modes.h"

#include "core/cluster/copies.h"
#include "core/cluster/evacuation.h"
#include "core/cluster/forward.h"
#include "core/cluster/history.h"
#include "core/cluster/joining.h"
#include "core/cluster/membership.h"
#include "core/cluster/moving.h"
#include "core/cluster/reserve.h"
#include "core/cluster/rpc.h"
#include "core/sandbox/capacity.h"
#include "core/snapshot/lifecycle.h"
#include "proto/errors.h"
#include "proto/node.h"
#include "store/sql/sql.h"
#include "store/tables/nodes.h"

static bool database_answers(void)
{
    json_auto_t *rows = NULL;
    return sql_select(&rows, &(struct error){ 0 }, "SELECT id FROM tenants LIMIT 1", "[]") == 0;
}

static int select_no_nodes(const char *name, json_t **rows, struct error *err)
{
    (void)rows;
    if (!name)
        return 0;
    return error_set(err, ENOENT,
                     "this server is not in a cluster, so it has no nodes; see --cluster-secret");
}

static int find_own_capacity(json_t **capacity, struct error *err)
{
    (void)err;
    *capacity = capacity_here();
    return 0;
}

static int place_here(const char *tenant, const struct new_sandbox *row, struct named_lock *lock,
                      json_t **node, struct error *err)
{
    (void)tenant, (void)row, (void)lock, (void)node, (void)err;
    return 0;
}

static int allow_start(const struct sandbox *sandbox, bool despite_drain, struct named_lock *lock,
                       struct error *err)
{
    (void)sandbox, (void)despite_drain, (void)lock, (void)err;
    return 0;
}

static int allow_growth(const struct sandbox *sandbox, const struct sandbox_settings *larger,
                        struct named_lock *lock, struct error *err)
{
    (void)sandbox, (void)larger, (void)lock, (void)err;
    return 0;
}

static int import_here(struct call *call, struct error *err)
{
    (void)call, (void)err;
    return 0;
}

static bool blames_nobody(int status)
{
    (void)status;
    return false;
}

static int have_snapshot(struct call *call, const char *id, struct error *err)
{
    (void)call, (void)id, (void)err;
    return 0;
}

static void tell_nobody(const char *method, const char *tenant_id)
{
    (void)method, (void)tenant_id;
}

static int move_to_room(struct sandbox *sandbox, struct error *err)
{
    json_auto_t *node = NULL;
    return moving_find_node(sandbox, true, &node, err) ?: moving_send_sandbox(sandbox, node, err);
}

/* It comes to move, forward or ask only if a row names another node, which is then lost. */
static const struct cluster single_machine = {
    .join = joining_alone,
    .is_ready = database_answers,
    .select_nodes = select_no_nodes,
    .jobs = (const struct periodic_job[]){ { 0 } },
    .key_renewal = "The server's next start makes a new key of that name.",
    .find_largest = find_own_capacity,
    .largest_name = "this host",
    .place = place_here,
    .reserve_start = allow_start,
    .reserve_growth = allow_growth,
    .place_import = import_here,
    .blames_node = blames_nobody,
    .move = move_to_room,
    .fetch_snapshot = have_snapshot,
    .fetch_history = history_fetch,
    .release_snapshot = snapshot_release,
    .forward = forward_call,
    .ask = rpc_run,
    .broadcast = tell_nobody,
};

static bool is_known_to_peers(void)
{
    json_auto_t *row = NULL;
    return nodes_find(node_name(), &row, &(struct error){ 0 }) == 0 &&
           !json_get_integer(row, "node_lost");
}

static bool blames_node(int status)
{
    return status == -ERROR_UNAVAILABLE || status == -EIO || status == -ERROR_LAYER_MISSING ||
           status == -ENOSPC;
}

/* One that is "deleting" no longer moves. Its node finishes that when it can, asked or not. */
static int release_on_its_node(const char *id, struct error *err)
{
    json_auto_t *node = NULL;
    if (snapshots_find_node(id, &node, err) < 0)
        return err->code == ENOENT ? 0 : error_result(err);
    if (node_holds(node))
        return snapshot_release(id, err);

    rpc_run(&(struct node_request){ node, "release", .snapshot = id, .brief = true }, NULL, err);
    return 0;
}

/* Another node that sums a tenant's quota cannot see which layers have gone from this one. */
static int clear_left_behind(struct error *err)
{
    return copies_clear_spare(err) ?: snapshots_forget_collected(NULL, err);
}

static const struct periodic_job node_jobs[] = {
    { "tell the cluster that this node is there", membership_beat, BEAT_SECONDS * 1000L },
    { "look for lost nodes", membership_announce, 1000 },
    { "catch up with the cluster", membership_catch_up, 1000 },
    { "apply tenants' settings", membership_apply_policies, 1000 },
    { "clear what has left this node", clear_left_behind, 2000 },
    { "drain this node", evacuation_proceed, 1000 },
    { 0 },
};

static const struct cluster node_of_cluster = {
    .join = joining_as_node,
    .is_ready = is_known_to_peers,
    .select_nodes = nodes_select_described,
    .jobs = node_jobs,
    .key_renewal = "`hutch node secret FILE --renew` makes a new key of that name.",
    .find_largest = nodes_find_largest,
    .largest_name = "any node",
    .place = reserve_new,
    .reserve_start = reserve_start,
    .reserve_growth = reserve_growth,
    .place_import = reserve_import,
    .blames_node = blames_node,
    .move = move_to_room,
    .fetch_snapshot = copies_bring,
    .fetch_history = history_fetch,
    .release_snapshot = release_on_its_node,
    .forward = forward_call,
    .ask = rpc_run,
    .broadcast = rpc_broadcast,
};

void cluster_choose_mode(void)
{
    cluster = in_cluster() ? &node_of_cluster : &single_machine;
}
