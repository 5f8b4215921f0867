/* Makes a plan, has the guest carry it out, and records that as the call's entry. */
#pragma once

#include "core/call/call.h"
#include "handlers/history/worker/plan.h"

struct rewrite_request {
    /* Fills an empty plan. It runs again if the files changed before the guest could check them. */
    int (*make_plan)(struct plan *plan, void *context, struct error *err);
    void *context;
    const json_t *paths; /* as a caller gives them, or NULL */
    bool partly;         /* what the guest refuses is left as it is, and is no conflict */
    const char *advice;  /* what to do about a conflict */
    /* These two may be filled by make_plan(). */
    json_t *details; /* for the entry */
    char *repeat;    /* how to finish the work after a failure, if not by the same call */
};

/*
 * For a call whose sandbox is running. Adds `changes`, `notRestored` and messages to the result. A
 * conflict is EEXIST and changes nothing. With the argument `dryRun` nothing changes in any case,
 * and the result lists the conflicts.
 */
int rewrite_run(struct call *call, struct rewrite_request *request, json_t *result,
                struct error *err);
