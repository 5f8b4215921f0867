#include "fcgi/clerk/janitor.h"

#include "fcgi/clerk/ledger.h"
#include "handlers/sandbox/worker/lifecycle.h"
#include "lib/audit.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/thread.h"

#define PERIOD_MS 1000
#define PRUNE_SECONDS 600

static int delete_expired(struct error *err)
{
    json_auto_t *rows = NULL;
    int status = sandboxes_expired(&rows, err);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        owned_sandbox struct sandbox sandbox = { 0 };
        sandbox_from_row(json_array_get(rows, i), &sandbox);
        if (lifecycle_advance(&sandbox, SANDBOX_EXPIRE, NULL, err) < 0) {
            if (err->code != ECANCELED && err->code != ENOENT)
                log_warn("cannot delete %s at its ttl: %s", sandbox.id, err->text);
            continue;
        }

        json_auto_t *entry =
            json_pack("{ss ss ss ss ss ss ss}", "tenantId", sandbox.tenant_id, "tenant",
                      sandbox.tenant, "userId", sandbox.owner, "user", sandbox.user, "sandbox",
                      sandbox.id, "operation", "sandbox_expire", "outcome", "ok");
        audit_submit(entry);
    }
    return status;
}

static void *tidy(void *unused)
{
    int64_t days = 0, rows = 0;
    parse_count(getenv("HUTCH_AUDIT_DAYS"), &days);
    parse_count(getenv("HUTCH_AUDIT_ENTRIES"), &rows);

    for (int64_t prune_at = 0;; sleep_ms(PERIOD_MS)) {
        struct error err;
        if (delete_expired(&err) < 0)
            log_warn("%s", err.text);
        if (clock_ms() < prune_at)
            continue;
        prune_at = deadline_in(PRUNE_SECONDS);
        if (ledger_prune(days, rows, &err) < 0)
            log_warn("cannot prune the audit trail: %s", err.text);
    }
    return unused;
}

int janitor_start(struct error *err)
{
    return audit_open(err) < 0 ? error_result(err) : thread_start(tidy, NULL, err);
}
