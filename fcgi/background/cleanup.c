#include "fcgi/background/cleanup.h"

#include "core/cluster.h"
#include "core/history/stores.h"
#include "core/sandbox/idle.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/recovery.h"
#include "core/snapshot/lifecycle.h"
#include "core/snapshot/reclaim.h"
#include "fcgi/background/audit_pruning.h"
#include "fcgi/background/history_saves.h"
#include "fcgi/background/reserve.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/thread.h"
#include "proto/audit.h"
#include "proto/settings.h"

static void record(const struct sandbox *sandbox, const char *operation)
{
    json_auto_t *entry = sandbox_audit_entry(sandbox, operation);
    audit_submit(entry);
}

static int delete_expired(struct error *err)
{
    json_auto_t *rows = NULL;
    int status = sandboxes_expired(&rows, err);

    each_sandbox (sandbox, rows) {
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

    each_sandbox (sandbox, rows) {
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
    return audit_prune(settings.audit_days, settings.audit_entries, err);
}

static int prune_snapshots(struct error *err)
{
    return snapshots_drop_orphans(err) < 0 ? error_result(err)
                                           : snapshots_forget_collected(NULL, err);
}

/* Each has a thread, because any may wait long for the supervisor. */
static const struct periodic_job jobs[] = {
    { "delete expired sandboxes", delete_expired, 1000 },
    { "stop idle sandboxes", stop_idle, 1000 },
    { "finish work on sandboxes", recovery_finish_abandoned, 2000 },
    { "finish work on snapshots", snapshots_finish_pending, 1000 },
    { "make checkpoints give way", reclaim_run, 200 },
    { "keep room for a full disk", reserve_keep, 500 },
    { "prune snapshots", prune_snapshots, 600000 },
    { "remove unused histories", history_expire_stores, 600000 },
    { "prune the audit trail", prune_audit, 600000 },
    { 0 },
};

static void *repeat(void *context)
{
    const struct periodic_job *job = context;
    for (struct error err;; sleep_ms(job->period_ms)) {
        if (job->run(&err) < 0)
            log_warn("cannot %s: %s", job->name, err.text);
    }
    return NULL;
}

static int start_each(const struct periodic_job *job, struct error *err)
{
    int status = 0;
    for (; job->name && status == 0; job++)
        status = thread_start(repeat, (void *)job, err);
    return status;
}

int cleanup_start(struct error *err)
{
    /* The server is not ready before it has its room. A failure is logged when it happens again. */
    reserve_keep(err);

    return audit_open(err) ?: history_saves_start(err) ?: start_each(jobs, err) ?: start_each(cluster->jobs, err);
}
