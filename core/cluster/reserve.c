#include "core/cluster/reserve.h"

#include <sys/param.h>

#include "core/attachments.h"
#include "core/cluster/placement.h"
#include "proto/errors.h"
#include "proto/node.h"
#include "store/tables/snapshots.h"
#include "store/tables/tenants.h"

int reserve_new(const char *tenant_name, const struct new_sandbox *row, struct named_lock *lock,
                json_t **node, struct error *err)
{
    json_auto_t *tenant = NULL;
    json_auto_t *base = NULL;
    const char *snapshot = row->settings->snapshot;
    if (tenants_find(tenant_name, &tenant, err) < 0 ||
        (snapshot && snapshots_find_by_id(snapshot, &base, err) < 0))
        return error_result(err);

    struct placement_request wanted =
        placement_for_tenant(json_get_text(tenant, "id"), json_get_text(tenant, "settings"));
    placement_add_settings(&wanted, row->settings, true);
    wanted.near = json_get_text(base, "node");
    wanted.except = row->except_node;

    /* Their names mean folders and devices of the host that took the call. */
    const struct sandbox future = { .owner = row->owner,
                                    .name = row->name,
                                    .settings = *row->settings };
    if (attachments_of(&future).count > 0)
        wanted.only = node_name();
    return placement_reserve(&wanted, lock, node, err);
}

static int reserve_here(struct placement_request wanted, struct named_lock *lock, struct error *err)
{
    json_auto_t *node = NULL;
    wanted.only = node_name();
    return placement_reserve(&wanted, lock, &node, err);
}

/* All other nodes would wait for the start, so the row keeps the room in place of the lock. */
int reserve_start(const struct sandbox *sandbox, bool despite_drain, struct named_lock *lock,
                  struct error *err)
{
    struct placement_request wanted = placement_for_sandbox(sandbox, true);
    wanted.despite_drain = despite_drain;

    if (reserve_here(wanted, lock, err) < 0 || sandboxes_set_starting(sandbox, true, err) < 0)
        return error_result(err);
    return named_lock_commit(lock, err);
}

int reserve_growth(const struct sandbox *sandbox, const struct sandbox_settings *larger,
                   struct named_lock *lock, struct error *err)
{
    bool runs = sandbox_is_live(sandbox);
    struct placement_request before = placement_for_sandbox(sandbox, runs);
    struct placement_request wanted = before;
    placement_add_settings(&wanted, larger, runs);
    wanted.millicpus = MAX(0, wanted.millicpus - before.millicpus);
    wanted.memory = MAX(0, wanted.memory - before.memory);
    wanted.grows = wanted.millicpus > 0 || wanted.memory > 0;
    return wanted.grows ? reserve_here(wanted, lock, err) : 0;
}

/* The node that took the call may be another tenant's, or be drained. */
int reserve_import(struct call *call, struct error *err)
{
    json_auto_t *tenant = NULL;
    if (call->client->forwarded)
        return 0;
    if (tenants_find(call->caller->tenant, &tenant, err) < 0)
        return error_result(err);

    struct placement_request wanted =
        placement_for_tenant(call->caller->tenant_id, json_get_text(tenant, "settings"));
    wanted.near = node_name();
    if (placement_find(&wanted, &call->elsewhere, err) < 0)
        return error_result(err);
    return node_holds(call->elsewhere) ? 0
                                       : error_set(err, ERROR_OTHER_NODE, "another node takes it");
}
