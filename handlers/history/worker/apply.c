/* Merges what a fork has changed into the call's sandbox. */
#include "core/auth/sandbox_access.h"
#include "core/cluster.h"
#include "core/history/save.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/bounds.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/pins.h"
#include "handlers/history/worker/rewrite.h"
#include "handlers/history/worker/scope.h"
#include "handlers/history/worker/timeline.h"
#include "lib/random.h"
#include "lib/text.h"
#include "proto/node.h"
#include "proto/supervisor.h"

worker_handler workspace_apply;

struct apply {
    struct rewrite_request request;
    struct plan *plan;
    struct sandbox fork;
    struct history *history; /* the fork's */
    json_t *repositories;    /* by the path of each .git that the fork changed: enum repository */
};

enum repository { REPOSITORY_WORK = 1, REPOSITORY_COLLIDES = 2 };

static void apply_free(struct apply *apply)
{
    sandbox_free(&apply->fork);
    history_close(&apply->history);
    json_decref(apply->repositories);
    json_decref(apply->request.details);
}

/*
 * An agent cannot take files out from under a person's restrictions, as with a snapshot. Nor can it
 * tighten a sandbox of its own for the apply, and loosen that afterwards.
 */
static int pass_on_restrictions(struct call *call, const struct sandbox *fork, struct error *err)
{
    struct sandbox *sandbox = &call->sandbox;
    owned_settings struct sandbox_settings bounds = agent_bounds(&fork->settings);
    owned_settings struct sandbox_settings restrictions = bounds_pick_restrictions(&bounds);
    owned_settings struct sandbox_settings held = agent_bounds(&sandbox->settings);
    if (!caller_is_agent(call->caller) ||
        !(bounds_excess(&held, &restrictions) || bounds_excess(&sandbox->settings, &restrictions)))
        return 0;

    owned_fd int lock = lifecycle_lock_files(sandbox, err);
    if (lock < 0)
        return lock;
    size_t excess = bounds_excess(&sandbox->settings, &restrictions);
    if (excess)
        return error_set(
            err, EACCES,
            "\"%s\" has a stricter \"%s\" than \"%s\", so an agent's key may not apply "
            "it there; ask a person",
            fork->name, sandbox_settings_name(excess), sandbox->name);
    if (json_get_flag(call->arguments, "dryRun"))
        return 0;

    owned_settings struct sandbox_settings settings = sandbox_settings_copy(&sandbox->settings);
    agent_add_bounds(&settings, &restrictions);
    return sandboxes_update(sandbox, sandbox->name, &settings, err);
}

static int find_fork(struct call *call, struct sandbox *fork, struct error *err)
{
    const char *name = json_get_text(call->arguments, "from");
    if ((text_after(name, SANDBOX_ID_PREFIX)
             ? sandboxes_find_by_id(name, fork, err)
             : sandboxes_find_by_name(call->caller->user_id, name, fork, err)) < 0)
        return error_result(err);
    if (!pins_reach(call->caller, fork))
        return sandboxes_not_found(name, err);
    if (sandbox_check_access(fork, call->caller, TARGET_GUEST, true, err) < 0)
        return error_result(err);

    if (text_equal(fork->id, call->sandbox.id))
        return error_set(err, EINVAL,
                         "`from` is the fork, and `sandbox` the one that gets its changes, but "
                         "both are \"%s\"",
                         fork->name);
    if (!fork->settings.snapshot)
        return error_set(err, EINVAL, "\"%s\" is no fork; sandbox_fork makes one", fork->name);
    return pass_on_restrictions(call, fork, err);
}

/* The store of a fork on another node is copied. The copy has no name once it is open. */
static int open_fork_history(const struct sandbox *fork, struct history **history,
                             struct error *err)
{
    if (node_holds(fork->row) || !fork->settings.history)
        return scope_open_history(fork, history, err);

    /* What a crash leaves under such a name is removed as a deleted sandbox's store. */
    char name[SANDBOX_ID_SIZE];
    random_name(name, sizeof(name), SANDBOX_ID_PREFIX);
    if (cluster->fetch_history(fork, name, err) < 0)
        return err->code == ENOENT ? error_internal(err, "apply") : error_result(err);
    int status = history_open(name, history, err);
    history_delete(name);
    return status;
}

/* A repository comes whole or not at all, and none of its files is merged. */
static int apply_git_change(struct apply *apply, const struct history_change *change, size_t length,
                            struct error *err)
{
    struct saved_version now;
    int seen = history_current(apply->plan->history, change->path, &now, err);
    if (seen < 0)
        return seen;
    if (!seen)
        now = change->before;

    /* Even `git status` rewrites the index, so that is no work, and the fork's wins. */
    bool is_index = text_equal(change->path + length, "/index");
    bool is_there = versions_have_same_content(&now, &change->after);
    bool collides = json_object_get(apply->plan->refused, change->path) ||
                    !(is_index || is_there || versions_have_same_content(&now, &change->before));
    json_int_t state =
        json_integer_value(json_object_getn(apply->repositories, change->path, length)) |
        (is_index || is_there ? 0 : REPOSITORY_WORK) | (collides ? REPOSITORY_COLLIDES : 0);
    json_object_setn_new_nocheck(apply->repositories, change->path, length, json_integer(state));

    /* A fork that packs its objects must not take away those that this side's commits need. */
    bool loses_object = !change->after.mode && strstr(change->path + length, "/objects/");
    return is_there || loses_object
               ? 0
               : plan_replace(apply->plan, change->path, &now, &change->after, 0, err);
}

static int apply_change(const struct history_change *change, void *context, struct error *err)
{
    struct apply *apply = context;
    size_t length = git_folder_length(change->path);
    if (length > 0)
        return apply_git_change(apply, change, length, err);
    return plan_merge(apply->plan, change->path, &change->before, &change->after, err);
}

static void settle_repositories(struct apply *apply)
{
    const char *path;
    json_t *state;
    json_auto_t *dropped = json_object();
    json_object_foreach (apply->repositories, path, state) {
        if (json_integer_value(state) != REPOSITORY_WORK)
            json_object_set_new_nocheck(dropped, path, json_true());
    }
    plan_drop_repositories(apply->plan, dropped);

    json_object_foreach (apply->repositories, path, state) {
        if (json_integer_value(state) == (REPOSITORY_WORK | REPOSITORY_COLLIDES))
            plan_leave(apply->plan, path,
                       "it is read-only here, or both sides changed it; the fork's commits "
                       "arrive as uncommitted changes");
    }
}

/* To start from the fork's origin unasked would bring back what has been deleted here since. */
static int refuse_forgotten(const struct apply *apply, struct error *err)
{
    if (apply->request.paths)
        return 0;
    return error_set(
        err, EEXIST,
        "the last apply of \"%s\" is too old for the history to tell what is new; name "
        "the files in `paths`, where \".\" takes all that the fork has ever changed",
        apply->fork.name);
}

/* Returns 1 with the fork's checkpoint that was last applied, unless that has been taken back. */
static int find_applied(struct apply *apply, struct history_entry *applied, struct error *err)
{
    owned_timeline struct timeline timeline = timeline_begin(apply->plan->history, NULL);
    int more;
    while ((more = timeline_next(&timeline, err)) > 0) {
        const json_t *details = timeline.entry.details;
        const char *id = json_get_text(details, "forkCheckpoint");
        if (id && text_equal(json_get_text(details, "fork"), apply->fork.id))
            return history_find(apply->history, id, applied, err) == 0
                       ? 1
                       : refuse_forgotten(apply, err);
        if (json_object_get(json_object_get(details, "mergedApplies"), apply->fork.id))
            return refuse_forgotten(apply, err);

        /* A snapshot has replaced all the files, and may be from before any apply. */
        if (text_equal(json_get_text(details, "operation"), "snapshot_restore") &&
            !json_object_get(details, "restored"))
            return 0;
    }
    return more;
}

static int make_plan(struct plan *plan, void *context, struct error *err)
{
    struct apply *apply = context;
    apply->plan = plan;
    plan->source = apply->history;
    json_object_clear(apply->repositories);

    owned_entry struct history_entry newest = { 0 };
    owned_entry struct history_entry applied = { 0 };
    int again = find_applied(apply, &applied, err);
    if (again < 0 || history_entry_before(apply->history, HISTORY_END, &newest, err) < 0)
        return error_result(err);
    if ((again ? history_changes(apply->history, applied.number, newest.number, plan->scope,
                                 apply_change, apply, err)
               : history_changes_since_origin(apply->history, plan->scope, apply_change, apply,
                                              err)) < 0)
        return error_result(err);

    settle_repositories(apply);
    json_set_text(apply->request.details, "fork", apply->fork.id);
    if (!plan->scope)
        json_set_text(apply->request.details, "forkCheckpoint", newest.id);
    return 0;
}

int workspace_apply(struct call *call, json_t *result, struct error *err)
{
    json_auto_t *paths = scope_argument(call);
    owned_by(apply_free) struct apply apply = {
        .repositories = json_object(),
        .request = { .make_plan = make_plan,
                     .context = &apply,
                     .paths = paths,
                     .advice = "make those alike on both sides, or name the other files in `paths`",
                     .details = json_object() },
    };
    drop_fd(&call->guest);
    if (find_fork(call, &apply.fork, err) < 0)
        return error_result(err);

    int status = open_fork_history(&apply.fork, &apply.history, err);
    if (status == -ENOENT) {
        json_object_set_new(result, "changes", json_array());
        json_add_message(result, "The history of \"%s\" has no change.", apply.fork.name);
        return 0;
    }
    return status ?: history_start(&call->sandbox, err) ?: rewrite_run(call, &apply.request, result, err);
}
