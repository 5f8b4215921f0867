#include "fcgi/clerk/janitor.h"

#include "fcgi/clerk/ledger.h"
#include "handlers/sandbox/worker/idle.h"
#include "handlers/sandbox/worker/lifecycle.h"
#include "handlers/sandbox/worker/recovery.h"
#include "handlers/snapshot/worker/keeping.h"
#include "lib/audit.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/thread.h"

static void record(const struct sandbox *sandbox, const char *operation)
{
    json_auto_t *entry =
        json_pack("{ss ss ss ss ss ss ss}", "tenantId", sandbox->tenant_id, "tenant",
                  sandbox->tenant, "userId", sandbox->owner, "user", sandbox->user, "sandbox",
                  sandbox->id, "operation", operation, "outcome", "ok");
    audit_submit(entry);
}

static int delete_expired(struct error *err)
{
    json_auto_t *rows = NULL;
    int status = sandboxes_expired(&rows, err);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        owned_sandbox struct sandbox sandbox = { 0 };
        sandbox_from_row(json_array_get(rows, i), &sandbox);
        if (lifecycle_is_busy(&sandbox))
            continue;
        if (lifecycle_advance(&sandbox, SANDBOX_EXPIRE, NULL, err) == 0)
            record(&sandbox, "sandbox_expire");
        else if (err->code != ECANCELED && err->code != ENOENT)
            log_warn("cannot delete %s at its ttl: %s", sandbox.id, err->text);
    }
    return status;
}

static int stop_idle(struct error *err)
{
    json_auto_t *rows = NULL;
    int status = sandboxes_perhaps_idle(&rows, err);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        owned_sandbox struct sandbox sandbox = { 0 };
        sandbox_from_row(json_array_get(rows, i), &sandbox);
        if (lifecycle_is_busy(&sandbox))
            continue;
        int stopped = idle_check(&sandbox, err);
        if (stopped > 0)
            record(&sandbox, "sandbox_idle");
        else if (stopped < 0 && stopped != -ENOENT)
            log_warn("cannot stop %s at its idleTimeout: %s", sandbox.id, err->text);
    }
    return status;
}

static int prune_audit(struct error *err)
{
    int64_t days = 0, rows = 0;
    parse_count(getenv("HUTCH_AUDIT_DAYS"), &days);
    parse_count(getenv("HUTCH_AUDIT_ENTRIES"), &rows);
    return ledger_prune(days, rows, err);
}

static int prune_snapshots(struct error *err)
{
    return snapshots_drop_orphans(err) < 0 ? error_result(err)
                                           : snapshots_forget_collected(NULL, err);
}

/* Each has a thread, because any may wait long for the supervisor. */
static const struct chore {
    const char *name;
    int (*run)(struct error *err);
    int64_t period_ms;
} chores[] = {
    { "delete expired sandboxes", delete_expired, 1000 },
    { "stop idle sandboxes", stop_idle, 1000 },
    { "finish work on sandboxes", recovery_finish_abandoned, 2000 },
    { "finish work on snapshots", snapshots_finish_pending, 1000 },
    { "prune snapshots", prune_snapshots, 600000 },
    { "prune the audit trail", prune_audit, 600000 },
};

static void *repeat(void *context)
{
    const struct chore *chore = context;
    for (struct error err;; sleep_ms(chore->period_ms)) {
        if (chore->run(&err) < 0)
            log_warn("cannot %s: %s", chore->name, err.text);
    }
    return NULL;
}

int janitor_start(struct error *err)
{
    int status = audit_open(err);
    for (size_t i = 0; i < COUNT_OF(chores) && status == 0; i++)
        status = thread_start(repeat, (void *)&chores[i], err);
    return status;
}
