#include "core/sandbox/lifecycle.h"

#include "core/cluster.h"
#include "core/history/save.h"
#include "core/policy_files.h"
#include "core/sandbox/admission.h"
#include "core/sandbox/events.h"
#include "core/sandbox/guest.h"
#include "core/sandbox/runtime.h"
#include "core/sandbox/supervisor.h"
#include "lib/io.h"
#include "lib/log.h"
#include "proto/errors.h"
#include "proto/history_due.h"
#include "proto/node.h"
#include "store/redis/jobs.h"
#include "store/tables/node_files.h"
#include "store/tables/nodes.h"
#include "store/tables/snapshots.h"

struct transition {
    enum sandbox_state from;
    enum sandbox_event event;
    enum supervisor_op action; /* 0 for none */
    enum sandbox_state to, on_failure;
    const char *reason;
};

#define ASKED "it was stopped on request"
#define MOVED "its node was being drained"

/* An event with no row here changes nothing. */
static const struct transition transitions[] = {
    { SANDBOX_CREATING, SANDBOX_START, SUPERVISOR_CREATE, SANDBOX_RUNNING, SANDBOX_DELETING, NULL },
    { SANDBOX_STOPPED, SANDBOX_START, SUPERVISOR_START, SANDBOX_RUNNING, SANDBOX_FAILED, NULL },
    { SANDBOX_FAILED, SANDBOX_START, SUPERVISOR_START, SANDBOX_RUNNING, SANDBOX_FAILED, NULL },

    { SANDBOX_RUNNING, SANDBOX_STOP, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, ASKED },
    { SANDBOX_PAUSED, SANDBOX_STOP, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, ASKED },
    { SANDBOX_FAILED, SANDBOX_STOP, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, ASKED },
    { SANDBOX_RUNNING, SANDBOX_INSPECT, SUPERVISOR_STOP, SANDBOX_FAILED, SANDBOX_FAILED,
      "its first process was killed from outside" },
    { SANDBOX_STOPPED, SANDBOX_INSPECT, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, NULL },
    { SANDBOX_FAILED, SANDBOX_INSPECT, SUPERVISOR_STOP, SANDBOX_FAILED, SANDBOX_FAILED, NULL },
    { SANDBOX_RUNNING, SANDBOX_IDLE, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED,
      "it was idle for its idleTimeout" },
    { SANDBOX_RUNNING, SANDBOX_EVICT, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, NULL },
    { SANDBOX_PAUSED, SANDBOX_EVICT, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, NULL },
    /* A start or a stop that was cut short may have left processes. */
    { SANDBOX_CREATING, SANDBOX_EVICT, SUPERVISOR_STOP, SANDBOX_CREATING, SANDBOX_CREATING, NULL },
    { SANDBOX_FAILED, SANDBOX_EVICT, SUPERVISOR_STOP, SANDBOX_FAILED, SANDBOX_FAILED, NULL },

    { SANDBOX_RUNNING, SANDBOX_MOVE, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, MOVED },
    { SANDBOX_PAUSED, SANDBOX_MOVE, SUPERVISOR_STOP, SANDBOX_STOPPED, SANDBOX_FAILED, MOVED },

    /* The row says "paused" for as long as anything may be frozen. */
    { SANDBOX_RUNNING, SANDBOX_PAUSE, 0, SANDBOX_PAUSED, SANDBOX_PAUSED, NULL },
    { SANDBOX_PAUSED, SANDBOX_PAUSE, SUPERVISOR_PAUSE, SANDBOX_PAUSED, SANDBOX_RUNNING, NULL },
    { SANDBOX_PAUSED, SANDBOX_RESUME, SUPERVISOR_RESUME, SANDBOX_RUNNING, SANDBOX_PAUSED, NULL },

    { SANDBOX_CREATING, SANDBOX_DELETE, 0, SANDBOX_DELETING, SANDBOX_DELETING, NULL },
    { SANDBOX_RUNNING, SANDBOX_DELETE, 0, SANDBOX_DELETING, SANDBOX_DELETING, NULL },
    { SANDBOX_PAUSED, SANDBOX_DELETE, 0, SANDBOX_DELETING, SANDBOX_DELETING, NULL },
    { SANDBOX_STOPPED, SANDBOX_DELETE, 0, SANDBOX_DELETING, SANDBOX_DELETING, NULL },
    { SANDBOX_FAILED, SANDBOX_DELETE, 0, SANDBOX_DELETING, SANDBOX_DELETING, NULL },
    { SANDBOX_DELETING, SANDBOX_DELETE, SUPERVISOR_DESTROY, SANDBOX_GONE, SANDBOX_DELETING, NULL },
};

static bool owner_is_suspended(const struct sandbox *sandbox)
{
    return json_get_text(sandbox->row, "suspended_by");
}

const char *lifecycle_eviction_reason(const struct sandbox *sandbox)
{
    if (owner_is_suspended(sandbox))
        return "its owner was suspended";
    return runtime_is_forbidden(sandbox) ? "its tenant came to require the gvisor runtime" : NULL;
}

static int refuse_suspended(const struct sandbox *sandbox, struct error *err)
{
    if (!owner_is_suspended(sandbox))
        return 0;
    return error_set(err, EACCES, "the sandbox's owner, %s, is suspended; ask an admin",
                     sandbox->user);
}

static int destroy(const struct sandbox *sandbox, struct error *err)
{
    if (supervisor_ask(SUPERVISOR_DESTROY, sandbox, err) < 0)
        return error_result(err);
    history_delete(sandbox->id);
    return 0;
}

static int enter(struct sandbox *sandbox, enum sandbox_state state, const char *reason,
                 struct error *err)
{
    if (state == SANDBOX_RUNNING || state == SANDBOX_PAUSED)
        reason = NULL;
    if (state == sandbox->state && !reason)
        return 0;
    int status = sandboxes_set_state(sandbox, state, reason, err);

    /* On a full disk the files must go first, to make room for the record of that. */
    if (status == -ENOSPC && state == SANDBOX_DELETING && destroy(sandbox, err) == 0) {
        for (int64_t deadline = deadline_in(TRASH_SECONDS);
             status == -ENOSPC && clock_ms() < deadline; sleep_ms(100))
            status = sandboxes_set_state(sandbox, state, reason, err);
        if (status < 0)
            return error_prefix(err, "its files are gone, but it must be deleted once more");
    }
    if (status < 0)
        return error_result(err);
    event_sandbox_changed(sandbox);
    return 0;
}

static int act(enum supervisor_op action, const struct sandbox *sandbox, struct error *err)
{
    if (action == SUPERVISOR_DESTROY)
        return destroy(sandbox, err);

    bool starts = action == SUPERVISOR_CREATE || action == SUPERVISOR_START;
    if (starts &&
        (refuse_suspended(sandbox, err) < 0 || runtime_check_start(sandbox, err) < 0 ||
         policy_files_publish_sandbox(sandbox, err) < 0 || history_before_start(sandbox, err) < 0))
        return error_result(err);

    const char *base = sandbox->settings.snapshot;
    if (action == SUPERVISOR_CREATE && base && cluster->fetch_snapshot(NULL, base, err) < 0)
        return error_result(err);

    /* Only the node's own failure counts: one user's snapshot or image must not steer others away.
     */
    int status = action ? supervisor_ask(action, sandbox, err) : 0;
    if (action == SUPERVISOR_CREATE && status != -ERROR_LAYER_MISSING &&
        cluster->blames_node(status))
        nodes_note_failure(node_name());
    return status;
}

static const char *reason_for(const struct transition *row, const struct sandbox *sandbox)
{
    if (row->event == SANDBOX_EVICT && row->to == SANDBOX_STOPPED)
        return lifecycle_eviction_reason(sandbox);
    if (row->from != SANDBOX_RUNNING || row->event != SANDBOX_INSPECT)
        return row->reason;
    return supervisor_stop_cause(sandbox)
               ?: runtime_of(&sandbox->settings) == RUNTIME_GVISOR
                  ? "its kernel was killed, as it is for passing the limit of memory or disk"
                  : row->reason;
}

/* An eviction does not wait for the guest. The next start finds what it had not saved. */
static void save_history_before(const struct transition *row, const struct sandbox *sandbox)
{
    if (row->from == SANDBOX_RUNNING && row->event != SANDBOX_EVICT &&
        (row->to == SANDBOX_STOPPED || row->to == SANDBOX_PAUSED))
        history_save_last(sandbox, row->to == SANDBOX_STOPPED);
}

/* A save of files that were there before takes time, so it begins before a call waits for it. */
static void tell_history_after(const struct transition *row, const struct sandbox *sandbox)
{
    bool has_files = row->action == SUPERVISOR_START ||
                     (row->action == SUPERVISOR_CREATE && sandbox->settings.mounts);
    if (sandbox->state == SANDBOX_RUNNING && sandbox->settings.history && has_files)
        history_mark_due(sandbox->id);
}

static int step(struct sandbox *sandbox, enum sandbox_event event, struct error *err)
{
    bool despite_drain = event == SANDBOX_START_HERE;
    if (despite_drain)
        event = SANDBOX_START;

    for (const struct transition *row = transitions; row < transitions + COUNT_OF(transitions);
         row++) {
        if (row->from != sandbox->state || row->event != event)
            continue;

        owned_named_lock struct named_lock admission = NO_NAMED_LOCK;
        if (row->action == SUPERVISOR_START &&
            (refuse_suspended(sandbox, err) < 0 ||
             admission_to_start(sandbox, despite_drain, &admission, err) < 0))
            return error_result(err);

        struct error ignored;
        const char *reason = reason_for(row, sandbox);
        save_history_before(row, sandbox);
        if (act(row->action, sandbox, err) == 0) {
            int status = enter(sandbox, row->to, reason, err);
            tell_history_after(row, sandbox);
            return status;
        }
        history_distrust(sandbox->id);
        enter(sandbox, row->on_failure, err->text, &ignored);
        return error_result(err);
    }
    return 0;
}

/* Its guest has died; or a worker did, between starting one and recording that. */
static bool row_is_wrong(const struct sandbox *sandbox)
{
    if (sandbox->state == SANDBOX_PAUSED || lifecycle_is_transient(sandbox) ||
        !node_holds(sandbox->row))
        return false;
    struct error ignored;
    owned_fd int guest = guest_try_dial(sandbox->id, &ignored);
    if (sandbox->state != SANDBOX_RUNNING)
        return guest >= 0 || guest == -EAGAIN;
    return guest == -ENOENT || guest == -ECONNREFUSED;
}

static void clear_records(const struct sandbox *sandbox)
{
    struct error err;
    if (jobs_forget(sandbox->id, &err) < 0)
        log_warn("%s", err.text); /* the records expire by themselves */
    if (snapshots_drop_tied(sandbox->id, &err) < 0)
        log_warn("%s", err.text); /* the background worker finds them */
}

void lifecycle_forget(struct sandbox *sandbox)
{
    sandbox->state = SANDBOX_GONE;
    sandbox->reason = NULL;
    event_sandbox_changed(sandbox);
    clear_records(sandbox);
}

/* Wherever a row came to be "deleting", whoever holds it next finishes that. */
static int finish_deleting(struct sandbox *sandbox, struct error *err)
{
    if (sandbox->state != SANDBOX_DELETING)
        return 0;
    if (step(sandbox, SANDBOX_DELETE, err) < 0)
        return error_result(err);
    policy_files_publish_sandbox(sandbox, err);
    clear_records(sandbox);
    return 0;
}

int lifecycle_refuse_elsewhere(const struct sandbox *sandbox, struct error *err)
{
    if (node_holds(sandbox->row))
        return 0;
    return error_set(err, ERROR_OTHER_NODE, "the sandbox is on the node %s",
                     json_get_text(sandbox->row, "node"));
}

/* Its maker has died, or could not reach the database. See core/cluster/moving.h. */
static int withdraw_offer(struct sandbox *sandbox, struct error *err)
{
    if (!json_get_text(sandbox->row, "moving") || !node_holds(sandbox->row))
        return 0;
    return node_files_offer_sandbox(sandbox->id, NULL, err) < 0
               ? error_result(err)
               : sandboxes_find_by_id(sandbox->id, sandbox, err);
}

static int read_own_row(struct sandbox *sandbox, struct error *err)
{
    if (sandboxes_find_by_id(sandbox->id, sandbox, err) < 0 || withdraw_offer(sandbox, err) < 0)
        return error_result(err);
    return lifecycle_refuse_elsewhere(sandbox, err);
}

int lifecycle_lock(struct sandbox *sandbox, struct error *err)
{
    owned_fd int lock = lock_key(SANDBOX_LOCK_FILE, sandbox->id, err);
    if (lock < 0 || read_own_row(sandbox, err) < 0)
        return error_result(err);
    return take_fd(&lock);
}

bool lifecycle_is_busy(const struct sandbox *sandbox)
{
    owned_fd int lock = lock_key_at_once(SANDBOX_LOCK_FILE, sandbox->id, &(struct error){ 0 });
    return lock == -EAGAIN;
}

int lifecycle_lock_files(struct sandbox *sandbox, struct error *err)
{
    owned_fd int lock = lifecycle_lock(sandbox, err);
    if (lock >= 0 && lifecycle_is_transient(sandbox))
        return sandboxes_not_found(sandbox->name, err);
    return take_fd(&lock);
}

int lifecycle_start_restored(struct sandbox *sandbox, struct error *err)
{
    if (sandboxes_set_restarting(sandbox, "it was restored to a snapshot", err) < 0)
        return error_result(err);
    event_sandbox_changed(sandbox);
    return lifecycle_start_here(sandbox, err);
}

/* After a failed move, the offer may still stand. */
int lifecycle_start_here(struct sandbox *sandbox, struct error *err)
{
    return read_own_row(sandbox, err) ?: step(sandbox, SANDBOX_START_HERE, err);
}

/* The supervisor goes before the row, because it may refuse. */
int lifecycle_reconfigure(struct sandbox *sandbox, const char *name,
                          const struct sandbox_settings *changed, struct error *err)
{
    owned_sandbox struct sandbox before = { 0 };
    sandbox_from_row(sandbox->row, &before);
    struct sandbox wanted = before;
    wanted.settings = *changed;

    bool running = sandbox_has_processes(sandbox);
    if (!changed->history)
        history_distrust(sandbox->id);
    if (admission_to_change(sandbox, changed, err) < 0)
        return error_result(err);
    if ((!running || supervisor_ask(SUPERVISOR_ADJUST, &wanted, err) >= 0) &&
        sandboxes_update(sandbox, name ?: before.name, changed, err) >= 0)
        return 0;

    struct error ignored;
    if (running)
        supervisor_ask(SUPERVISOR_ADJUST, &before, &ignored);
    sandboxes_update(sandbox, before.name, &before.settings, &ignored);
    return error_result(err);
}

int lifecycle_stop_to_move(struct sandbox *sandbox, struct error *err)
{
    if (row_is_wrong(sandbox) && step(sandbox, SANDBOX_INSPECT, err) < 0)
        return error_result(err);
    return step(sandbox, SANDBOX_MOVE, err);
}

int lifecycle_refuse_paused(const struct sandbox *sandbox, struct error *err)
{
    if (sandbox->state != SANDBOX_PAUSED)
        return 0;
    return error_set(err, EBUSY,
                     "the sandbox \"%s\" is paused; POST /v1/sandboxes/%s/resume lets it go on",
                     sandbox->name, sandbox->id);
}

/* For one whose own node is full or being drained. Its caller's call follows it. */
static int move_to_room(struct sandbox *sandbox, struct error *err)
{
    struct error stuck;
    if (cluster->move(sandbox, &stuck) == 0)
        return lifecycle_refuse_elsewhere(sandbox, err);

    int status = lifecycle_start_here(sandbox, err);
    return status == -ERROR_NO_CAPACITY
               ? error_set(err, ERROR_NO_CAPACITY, "%.350s. Nor can it move: %.380s", err->text,
                           stuck.text)
               : status;
}

static int apply(struct sandbox *sandbox, enum sandbox_event event, struct error *err)
{
    if (event == SANDBOX_START && lifecycle_refuse_paused(sandbox, err) < 0)
        return error_result(err);
    if (event == SANDBOX_EVICT && !lifecycle_eviction_reason(sandbox))
        return 0;
    if (event == SANDBOX_RESUME && sandbox->state != SANDBOX_PAUSED)
        event = SANDBOX_START;
    if (event == SANDBOX_PAUSE && !sandbox_has_processes(sandbox))
        return error_set(err, EBUSY, "the sandbox is not running, so there is nothing to pause");
    if (event == SANDBOX_PAUSE && sandbox->state == SANDBOX_RUNNING &&
        step(sandbox, event, err) < 0)
        return error_result(err);

    int status = step(sandbox, event, err);
    return status == -ERROR_NO_CAPACITY && !sandbox_is_live(sandbox) ? move_to_room(sandbox, err)
                                                                     : status;
}

static bool has_expired(const struct sandbox *sandbox)
{
    int64_t expires = json_get_integer(sandbox->row, "expires");
    return expires && expires <= time(NULL);
}

int lifecycle_advance(struct sandbox *sandbox, enum sandbox_event event, json_t *notes,
                      struct error *err)
{
    if (event == SANDBOX_INSPECT && !row_is_wrong(sandbox))
        return 0;

    owned_fd int lock = lifecycle_lock(sandbox, err);
    if (lock < 0)
        return lock;
    if (event == SANDBOX_EXPIRE && !has_expired(sandbox))
        return error_set(err, ECANCELED, "its ttl was changed meanwhile");
    if (event == SANDBOX_EXPIRE)
        event = SANDBOX_DELETE;
    if (event != SANDBOX_DELETE && row_is_wrong(sandbox) && step(sandbox, SANDBOX_INSPECT, err) < 0)
        return error_result(err);

    owned_mem char *reason = sandbox->reason ? xstrdup(sandbox->reason) : NULL;
    if (event != SANDBOX_INSPECT && sandbox->state != SANDBOX_DELETING &&
        apply(sandbox, event, err) < 0) {
        finish_deleting(sandbox, &(struct error){ 0 });
        return error_result(err);
    }
    if (finish_deleting(sandbox, err) < 0)
        return error_result(err);
    if (sandbox->state == SANDBOX_GONE && event != SANDBOX_DELETE)
        return error_set(err, ENOENT, "the sandbox \"%s\" was deleted; sandbox_list shows yours",
                         sandbox->name);

    if (notes && reason && sandbox->state == SANDBOX_RUNNING)
        json_add_message(notes,
                         "The sandbox was started again, because %.150s. Its files are intact; "
                         "jobs and sessions from before are gone.",
                         reason);
    return 0;
}

bool lifecycle_is_transient(const struct sandbox *sandbox)
{
    return sandbox->state == SANDBOX_CREATING || sandbox->state == SANDBOX_DELETING;
}

int lifecycle_settle(struct sandbox *sandbox, struct error *err)
{
    return lifecycle_advance(
        sandbox, lifecycle_is_transient(sandbox) ? SANDBOX_START : SANDBOX_INSPECT, NULL, err);
}
