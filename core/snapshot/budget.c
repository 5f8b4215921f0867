#include "core/snapshot/budget.h"

#include <sys/param.h>

#include "core/history/space.h"
#include "lib/text.h"
#include "proto/space.h"

struct budget {
    struct snapshot_usage usage;
    int64_t unclaimed; /* spare, or held by checkpoints */
};

static int budget_of(const char *user_id, struct budget *budget, struct error *err)
{
    if (snapshots_sum_usage(user_id, &budget->usage, err) < 0)
        return error_result(err);
    budget->usage.checkpoints += (int64_t)history_space_spare(); /* which gives way as they do */
    budget->unclaimed = (int64_t)space_spare() + budget->usage.checkpoints;
    return 0;
}

static int64_t allowed(const struct budget *budget)
{
    return (budget->unclaimed + budget->usage.kept) / 4 * 3;
}

static int refuse(const struct budget *budget, struct error *err)
{
    if (budget->unclaimed == 0)
        return error_set(err, ENOSPC, NO_ROOM_FOR_SNAPSHOT);
    return error_set(err, ENOSPC,
                     "the server's disk has no room for the snapshot: one user's may take three "
                     "quarters of the spare space, or %s now, and this user's hold %s; "
                     "delete files or snapshots, or ask the server's operator to make room",
                     size_text((uint64_t)allowed(budget)).text,
                     size_text((uint64_t)budget->usage.kept).text);
}

int budget_plan(const struct new_snapshot *snapshot, struct snapshot_request *request,
                struct error *err)
{
    struct budget budget;
    if (budget_of(snapshot->owner, &budget, err) < 0)
        return error_result(err);
    int64_t room = allowed(&budget) - budget.usage.kept;

    /* What a restore saves is on the disk already, but must not pile up beyond the share. */
    if (text_equal(snapshot->kind, "restore"))
        return room <= 0 && (uint64_t)budget.usage.replaced > space_reserve() ? refuse(&budget, err)
                                                                              : 0;
    if (room <= 0)
        return refuse(&budget, err);

    /* What an import has stored is not known until it ends, and its sender may keep it waiting. */
    if (text_equal(snapshot->kind, "import"))
        room /= 1 + budget.usage.imports;

    /* As the layer grows, checkpoints shrink until they hold their part of what it must leave. */
    int64_t left = budget.unclaimed - room, least_spare = left / (CHECKPOINTS_PER_SPARE + 1);
    request->headroom = (uint64_t)MAX(left - budget.usage.checkpoints, least_spare);
    request->promised = left - budget.usage.checkpoints < least_spare ? (uint64_t)room : 0;
    return 0;
}

int budget_admit(const struct new_snapshot *snapshot, uint64_t size, struct error *err)
{
    struct budget budget;
    if (budget_of(snapshot->owner, &budget, err) < 0)
        return error_result(err);
    budget.unclaimed += (int64_t)size;
    return budget.usage.kept + (int64_t)size > allowed(&budget) ? refuse(&budget, err) : 0;
}

void budget_explain(const struct new_snapshot *snapshot, struct error *err)
{
    struct budget budget;
    if (budget_of(snapshot->owner, &budget, &(struct error){ 0 }) == 0 && budget.unclaimed > 0)
        refuse(&budget, err);
}
