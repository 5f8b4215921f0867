/* Puts the workspace back as it was at a checkpoint. */
#include <sys/stat.h>

#include "handlers/history/worker/checkpoint.h"
#include "handlers/history/worker/rewrite.h"
#include "handlers/history/worker/timeline.h"
#include "proto/diff_rows.h"

struct restore {
    const char *id;
    struct rewrite_request request;
    struct plan *plan;
    struct history_entry wanted, newest;
    json_t *host_repositories;
};

static void restore_free(struct restore *restore)
{
    history_entry_free(&restore->wanted);
    history_entry_free(&restore->newest);
    json_decref(restore->host_repositories);
    json_decref(restore->request.details);
}

/* The path goes back only as far as the person last left it. */
static int restore_to_host(struct restore *restore, const struct history_change *change,
                           struct error *err)
{
    struct plan *plan = restore->plan;
    owned_entry struct history_entry entry = { 0 };
    struct history_change last = { .after = change->before };
    if (plan_last_change(plan, change->path, restore->wanted.number, true, &entry, &last, err) < 0)
        return error_result(err);

    size_t length = git_folder_length(change->path);
    if (length > 0)
        json_object_setn_new_nocheck(restore->host_repositories, change->path, length, json_true());
    size_t folded = diff_folded_length(change->path, 0, false);
    owned_mem char *shown = xstrndup(change->path, folded ?: strlen(change->path));
    plan_leave(plan, shown, "a person changed it on the host since, and their version is kept");
    return plan_replace(plan, change->path, &change->before, &last.after, 0, err);
}

/* Returns 1 for a job's log, which may grow again between the guest's check and its write. */
static int is_growing_log(const struct restore *restore, const struct history_change *change,
                          struct error *err)
{
    if (!S_ISREG(change->before.mode) || change->before.size <= change->after.size ||
        plan_is_in_mount(restore->plan, change->path))
        return 0;
    owned_entry struct history_entry entry = { 0 };
    int found = history_last_change(restore->plan->history, change->path, restore->wanted.number,
                                    false, &entry, err);
    return found <= 0 ? found : entry_is_growing_log(&entry);
}

/* The changes lead backwards, so `before` is what the path is now. */
static int restore_change(const struct history_change *change, void *context, struct error *err)
{
    struct restore *restore = context;
    if (change->by_host)
        return restore_to_host(restore, change, err);

    int is_log = is_growing_log(restore, change, err);
    if (is_log < 0)
        return is_log;

    /* In a mount, a file that is not as the history has it may hold an edit that made no event. */
    const json_t *refusal = json_object_get(restore->plan->refused, change->path);
    bool is_busy = is_log || change->before.state == CONTENT_TOO_BUSY ||
                   (json_integer_value(refusal) == REFUSAL_STALE &&
                    !plan_is_in_mount(restore->plan, change->path));
    return plan_replace(restore->plan, change->path, &change->before, &change->after,
                        is_busy ? STEP_ANY_FILE : 0, err);
}

static int make_plan(struct plan *plan, void *context, struct error *err)
{
    struct restore *restore = context;
    restore->plan = plan;
    if (history_find(plan->history, restore->id, &restore->wanted, err) < 0 ||
        history_entry_before(plan->history, HISTORY_END, &restore->newest, err) < 0 ||
        history_changes(plan->history, restore->newest.number, restore->wanted.number, plan->scope,
                        restore_change, restore, err) < 0)
        return error_result(err);

    plan_keep_git_objects(plan, restore->host_repositories);
    if (!plan->scope)
        json_set_text(restore->request.details, "restored", restore->wanted.id);
    return 0;
}

int checkpoint_restore(struct call *call, const char *id, const json_t *paths, json_t *result,
                       struct error *err)
{
    owned_by(restore_free) struct restore restore = {
        .id = id,
        .host_repositories = json_object(),
        .request = { .make_plan = make_plan,
                     .context = &restore,
                     .paths = paths,
                     .partly = true,
                     .advice = "try again",
                     .details = json_object() },
    };
    if (rewrite_run(call, &restore.request, result, err) < 0)
        return error_result(err);
    if (!json_object_get(result, "previousSnapshot") && !json_get_flag(call->arguments, "dryRun"))
        json_set_text(result, "previousSnapshot", restore.newest.id);
    return 0;
}
