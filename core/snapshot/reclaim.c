#include "core/snapshot/reclaim.h"

#include <sys/param.h>

#include "core/history/space.h"
#include "core/snapshot/budget.h"
#include "core/snapshot/lifecycle.h"
#include "lib/clock.h"
#include "lib/io.h"
#include "lib/text.h"
#include "proto/intervention.h"
#include "proto/space.h"

/* Checkpoints also come by a move, and grow when a snapshot whose files they share is deleted. */
#define RECOUNT_SECONDS 10

int reclaim_update_mark(struct error *err)
{
    /* Whoever writes last has also read last. */
    owned_fd int lock = lock_key(CHECKPOINTS_MARK ".lock", "", err);
    struct snapshot_usage usage;
    if (lock < 0 || snapshots_sum_usage(NULL, &usage, err) < 0)
        return error_result(err);
    uint64_t held = (uint64_t)usage.checkpoints + history_space_spare();
    if (held == 0) {
        unlink(CHECKPOINTS_MARK);
        return 0;
    }

    owned_mem char *text = xformat("%llu", (unsigned long long)held);
    return file_publish(CHECKPOINTS_MARK, text, 0600, err);
}

/* The mark may say too much, since checkpoints also go in other ways. */
static uint64_t find_excess(void)
{
    uint64_t held = file_number(AT_FDCWD, CHECKPOINTS_MARK, "");
    return held - MIN(held, CHECKPOINTS_PER_SPARE * space_spare());
}

/* By "<tenant id>/<sandbox id>". */
struct losses {
    json_t *checkpoints, *history_bytes;
};

static void count_loss(json_t *losses, const char *tenant, const char *sandbox, int64_t loss)
{
    owned_mem char *subtree = xformat("%s/%s", tenant, sandbox);
    if (loss > 0)
        json_set_integer(losses, subtree, json_get_integer(losses, subtree) + loss);
}

/* Returns 1 if there was one to delete. */
static int drop_checkpoint(struct losses *losses, struct error *err)
{
    json_auto_t *row = NULL;
    if (snapshots_drop_spare_checkpoint(&row, err) < 0)
        return error_result(err);
    if (!row)
        return 0;

    count_loss(losses->checkpoints, json_get_text(row, "tenant_id"), json_get_text(row, "tied_to"),
               1);
    if (snapshot_remove(json_get_text(row, "id"), err) < 0 ||
        snapshot_ask_about(SUPERVISOR_TIDY, NULL, err) < 0)
        return error_result(err);
    return 1;
}

/* Returns 1 if there may be more to do. */
static int reclaim_some(struct losses *losses, struct error *err)
{
    struct history_space history;
    if (history_space_count(&history, err) < 0 || reclaim_update_mark(err) < 0)
        return error_result(err);
    uint64_t excess = find_excess();
    if (excess == 0)
        return 0;

    int64_t checkpoints = snapshots_most_spare(err);
    if (checkpoints < 0)
        return error_result(err);
    if (history.most_spare <= (uint64_t)checkpoints)
        return drop_checkpoint(losses, err);

    /* What is freed becomes spare. Small steps let another user take over as the heaviest. */
    uint64_t step = MIN(excess / (CHECKPOINTS_PER_SPARE + 1), history.most_spare / 4) + MIB;
    count_loss(losses->history_bytes, history.tenant, history.sandbox,
               (int64_t)history_space_reclaim(&history, step));
    return 1;
}

static void report(const struct losses *losses)
{
    const char *sandbox;
    json_t *loss;
    json_object_foreach (losses->checkpoints, sandbox, loss)
        intervention_report(sandbox, INTERVENTION_PRUNE, LIMIT_OF_HOST, RESOURCE_DISK,
                            "deleted its oldest checkpoints (%lld) to make room on the server",
                            json_integer_value(loss));
    json_object_foreach (losses->history_bytes, sandbox, loss)
        intervention_report(sandbox, INTERVENTION_PRUNE, LIMIT_OF_HOST, RESOURCE_DISK,
                            "dropped old versions from its history (%s) to make room on the server",
                            size_text((uint64_t)json_integer_value(loss)).text);
}

int reclaim_run(struct error *err)
{
    /* A history does not update the mark, but it cannot grow much without the disk showing it. */
    static int64_t due;
    static uint64_t spare_before;
    if (clock_ms() < due && space_spare() >= spare_before - spare_before / 4 && find_excess() == 0)
        return 0;
    due = deadline_in(RECOUNT_SECONDS);
    spare_before = space_spare();

    json_auto_t *checkpoints = json_object();
    json_auto_t *history_bytes = json_object();
    struct losses losses = { checkpoints, history_bytes };
    int status;
    do
        status = reclaim_some(&losses, err);
    while (status > 0);

    report(&losses);
    return status;
}
