/* Reverts one entry, and keeps what has changed since. */
#include <sys/stat.h>

#include "core/sandbox/agents.h"
#include "handlers/history/worker/rewrite.h"
#include "handlers/history/worker/scope.h"
#include "handlers/history/worker/timeline.h"
#include "lib/text.h"

worker_handler workspace_undo;

struct undo {
    struct call *call;
    struct rewrite_request request;
    struct plan *plan;
    struct history_entry entry;
    char earlier[CHECKPOINT_ID_SIZE];
    json_t *repositories; /* by the path of each .git that the entry changed: enum repository */
};

enum repository {
    REPOSITORY_MADE = 1, /* by the entry */
    REPOSITORY_LATER_INDEX = 2,
    REPOSITORY_LATER_WORK = 4,
};

static void undo_free(struct undo *undo)
{
    history_entry_free(&undo->entry);
    json_decref(undo->repositories);
    json_decref(undo->request.details);
    free(undo->request.repeat);
}

static int find_last(struct undo *undo, struct error *err)
{
    const json_t *scope = undo->plan->scope;
    return timeline_find_last(undo->plan->history, scope, &undo->entry, err)
               ?: error_set(err, ENOENT, "there is no change to undo%s",
                            scope ? " in those paths" : "");
}

static int find_earlier(struct undo *undo, struct error *err)
{
    owned_timeline struct timeline timeline = timeline_begin(undo->plan->history, undo->entry.id);
    int more;
    while ((more = timeline_next(&timeline, err)) > 0) {
        if (timeline.entry.number < undo->entry.number &&
            entry_is_undone_by_default(&timeline.entry, NULL)) {
            memcpy(undo->earlier, timeline.entry.id, sizeof(undo->earlier));
            break;
        }
    }
    return more;
}

/* A second attempt keeps the entry of the first, whatever has been saved since. */
static int choose_entry(struct undo *undo, struct error *err)
{
    struct history_entry *entry = &undo->entry;
    const char *id = json_get_text(undo->call->arguments, "checkpoint");
    if (entry->id[0])
        return 0;
    if ((id ? history_find(undo->plan->history, id, entry, err) : find_last(undo, err)) < 0)
        return error_result(err);

    if (!entry->previous[0])
        return error_set(err, EINVAL,
                         "%s is the state in which the history begins, and no change; "
                         "snapshot_restore or `hutch undo --to` goes back to it",
                         entry->id);
    if (entry->source == SOURCE_HOST && caller_is_agent(undo->call->caller))
        return error_set(err, EACCES,
                         "%s is a person's own change on the host, which an agent's key may not "
                         "undo; ask them",
                         entry->id);

    undo->request.repeat = xformat("undo %s again", entry->id);
    if (undo->plan->scope)
        return 0;
    json_set_text(undo->request.details, "undone", entry->id);
    return find_earlier(undo, err);
}

static bool is_git_index(const char *path)
{
    return text_equal(path + git_folder_length(path), "/index");
}

static int note_later_change(const struct history_change *change, void *state, struct error *err)
{
    (void)err;
    *(int *)state |= is_git_index(change->path) ? REPOSITORY_LATER_INDEX : REPOSITORY_LATER_WORK;
    return 0;
}

/* Returns enum repository for the .git that holds the change, or 0 if none does. */
static int look_at_repository(struct undo *undo, const struct history_change *change,
                              struct error *err)
{
    size_t length = git_folder_length(change->path);
    const json_t *known = json_object_getn(undo->repositories, change->path, length);
    if (length == 0 || known)
        return (int)json_integer_value(known);

    int state = !change->path[length] && !change->before.mode ? REPOSITORY_MADE : 0;
    json_auto_t *paths = json_pack("[o]", json_stringn_nocheck(change->path, length));
    if (history_changes(undo->plan->history, undo->entry.number, HISTORY_END, paths,
                        note_later_change, &state, err) < 0)
        return error_result(err);
    json_object_setn_new_nocheck(undo->repositories, change->path, length, json_integer(state));
    return state;
}

/* Even `git status` rewrites the index, so a later change of it is no conflict. */
static int undo_git_index(struct undo *undo, const struct history_change *change, int repository,
                          struct error *err)
{
    if (!(repository & REPOSITORY_MADE)) {
        plan_leave(undo->plan, change->path,
                   "git has rewritten it since; `git reset` makes it match HEAD");
        return 0;
    }
    struct saved_version now;
    if (history_current(undo->plan->history, change->path, &now, err) < 0)
        return error_result(err);
    return plan_replace(undo->plan, change->path, &now, &change->before, 0, err);
}

/*
 * A log that a job has added to since is no later work. It goes with the entry that started the
 * job, and otherwise stays. Returns 1 for such a file.
 */
static int undo_log(struct undo *undo, const struct history_change *change, struct error *err)
{
    if (!S_ISREG(change->after.mode))
        return 0;
    owned_entry struct history_entry later = { 0 };
    struct history_change last = { 0 };
    int found =
        plan_last_change(undo->plan, change->path, undo->entry.number, false, &later, &last, err);
    if (found <= 0 || last.by_host || !entry_is_growing_log(&later))
        return found < 0 ? found : 0;

    const json_t *details = undo->entry.details;
    bool started_job =
        text_equal(json_get_text(details, "operation"), "shell_background") ||
        text_equal(json_get_text(details, "job"), json_get_text(later.details, "job"));
    if (!change->before.mode && started_job)
        return plan_replace(undo->plan, change->path, &last.after, &change->before, STEP_ANY_FILE,
                            err)
                   ?: 1;
    if (!S_ISREG(change->before.mode) || change->before.size >= change->after.size)
        return 0;
    plan_leave(undo->plan, change->path, "a job keeps adding to it");
    return 1;
}

static int undo_change(const struct history_change *change, void *context, struct error *err)
{
    struct undo *undo = context;
    bool person_names_it = !caller_is_agent(undo->call->caller) &&
                           scope_named_length(undo->plan->scope, change->path) > 0;
    if (change->by_host && undo->entry.source != SOURCE_HOST && !person_names_it) {
        plan_leave(undo->plan, change->path, "a person may have made this change on the host");
        return 0;
    }

    int repository = look_at_repository(undo, change, err);
    if (repository < 0)
        return repository;
    if ((repository & REPOSITORY_MADE) && (repository & REPOSITORY_LATER_WORK)) {
        if (!change->path[git_folder_length(change->path)])
            plan_conflict(undo->plan, change->path, "the repository has later work");
        return 0;
    }
    if ((repository & REPOSITORY_LATER_INDEX) && is_git_index(change->path))
        return undo_git_index(undo, change, repository, err);

    int is_log = undo_log(undo, change, err);
    if (is_log != 0)
        return is_log < 0 ? is_log : 0;
    return plan_merge(undo->plan, change->path, &change->after, &change->before, err);
}

static int make_plan(struct plan *plan, void *context, struct error *err)
{
    struct undo *undo = context;
    undo->plan = plan;
    json_object_clear(undo->repositories);
    if (choose_entry(undo, err) < 0 ||
        history_changes(plan->history, undo->entry.number - 1, undo->entry.number, plan->scope,
                        undo_change, undo, err) < 0)
        return error_result(err);

    json_auto_t *in_use = json_object();
    const char *path;
    json_t *state;
    json_object_foreach (undo->repositories, path, state) {
        if (json_integer_value(state) && !(json_integer_value(state) & REPOSITORY_MADE))
            json_object_set_nocheck(in_use, path, state);
    }
    plan_keep_git_objects(plan, in_use);
    return 0;
}

static void explain(const struct undo *undo, json_t *result)
{
    json_set_text(result, "undone", undo->entry.id);
    if (json_get_flag(undo->call->arguments, "dryRun"))
        return;

    if (undo->earlier[0])
        json_set_text(result, "earlier", undo->earlier);
    if (undo->entry.merged > 1)
        json_add_message(result, "That entry stood for %lld older ones.",
                         (long long)undo->entry.merged);
}

int workspace_undo(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *paths = scope_argument(call);
    owned_by(undo_free) struct undo undo = {
        .call = call,
        .repositories = json_object(),
        .request = {
            .make_plan = make_plan,
            .context = &undo,
            .paths = paths,
            .details = json_object(),
            .advice = "undo the later changes first, or name the other files in `paths` and edit "
                      "these by hand",
        },
    };
    if (rewrite_run(call, &undo.request, result, err) < 0)
        return error_result(err);
    explain(&undo, result);
    return 0;
}
