#include "handlers/history/worker/rewrite.h"

#include <sys/param.h>

#include "core/attachments.h"
#include "core/history/save.h"
#include "core/sandbox/guest.h"
#include "handlers/history/worker/plan_finish.h"
#include "handlers/history/worker/scope.h"
#include "lib/git_patch.h"

#define ATTEMPTS 3
/* The guest reads each file that is to change, or removes a large folder. */
#define SILENCE_SECONDS 600
/* Of an error's text. */
#define CONFLICT_TEXT_SIZE 380

static const char *const refusal_texts[REFUSAL_COUNT] = {
    [REFUSAL_STALE] = "it keeps changing, or is not as the history has it",
    [REFUSAL_READ_ONLY] = "it is protected, or in a read-only mount",
    [REFUSAL_NO_FOLDER] = "its folder is gone, or is now a file or a link",
    [REFUSAL_NOT_EMPTY] = "the folder holds other files",
    [REFUSAL_DENIED] = "the sandbox may not change it",
};

static struct step_version step_version_of(const struct saved_version *saved)
{
    struct step_version version = {
        .mode = saved->mode,
        .uid = saved->uid,
        .gid = saved->gid,
        .has_hash = saved_version_has_hash(saved),
        /* The guest chose this time, so the sum may wrap around. */
        .mtime =
            (int64_t)((uint64_t)saved->mtime.tv_sec * 1000000000 + (uint64_t)saved->mtime.tv_nsec),
        .size = saved->size,
    };
    memcpy(version.hash, saved->hash, sizeof(version.hash));
    return version;
}

static void add_step(struct buffer *into, const struct plan_step *step, const json_t *protect)
{
    static const char padding[8];
    size_t length = strlen(step->path);
    owned_mem char *absolute = xformat(WORKSPACE "/%s", step->path);
    const struct rewrite_step order = {
        .expected = step_version_of(&step->now),
        .wanted = step_version_of(&step->wanted),
        .flags = step->flags | (scope_named_length(protect, absolute) ? STEP_PROTECTED : 0),
        .source = (uint32_t)step->source,
        .path_size = roundup(length + 1, sizeof(padding)),
    };
    buffer_add(into, &order, sizeof(order));
    buffer_add(into, step->path, length);
    buffer_add(into, padding, order.path_size - length);
}

static int send_bytes(const void *bytes, size_t size, void *context, struct error *err)
{
    const struct call *call = context;
    for (size_t sent = 0; sent < size; sent += FRAME_DATA_LIMIT) {
        if (frame_send_data(call->guest, (const char *)bytes + sent,
                            MIN(size - sent, FRAME_DATA_LIMIT), deadline_in(SILENCE_SECONDS),
                            err) < 0)
            return error_result(err);
    }
    return 0;
}

static int send_contents(struct call *call, const struct plan *plan, struct error *err)
{
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!(step->flags & STEP_CONTENT))
            continue;
        int status = step->merged.data
                         ? send_bytes(step->merged.data, step->merged.size, call, err)
                         : history_read(plan->source, &step->wanted, send_bytes, call, err);
        if (status < 0 ||
            frame_send_data(call->guest, "", 0, deadline_in(SILENCE_SECONDS), err) < 0)
            return error_result(err);
    }
    return 0;
}

/* A caller who leaves does not stop this, which would leave the work half done. */
static int write_files(struct call *call, const struct plan *plan, struct frame *reply,
                       struct error *err)
{
    frame_heed(-1);
    int status = send_contents(call, plan, err);
    /* A guest that stops taking the bytes has an answer that says why. */
    if (status == 0 || status == -ECONNRESET)
        status = frame_receive(call->guest, reply, deadline_in(SILENCE_SECONDS), err);
    frame_heed(call->client->hangup);
    json_decref(call->history.changes);
    call->history.changes = json_incref(json_object_get(reply->message, "changes"));
    if (status == -ECONNRESET)
        return error_set(err, ECONNRESET, "the sandbox stopped");
    return MIN(status, 0);
}

struct attempt {
    struct plan plan;
    struct history *history;
    json_t *outcome;
    bool partly, only_check, has_written;
};

static void attempt_free(struct attempt *attempt)
{
    plan_free(&attempt->plan);
    history_close(&attempt->history);
    json_decref(attempt->outcome);
}

static int ask_guest(struct call *call, struct attempt *attempt, struct error *err)
{
    owned_buffer struct buffer steps = { 0 };
    for (size_t i = 0; i < attempt->plan.count; i++)
        add_step(&steps, &attempt->plan.steps[i], call->sandbox.settings.protect);
    json_auto_t *arguments = json_pack("{sI sb sb}", "size", (json_int_t)steps.size, "partly",
                                       attempt->partly, "onlyCheck", attempt->only_check);

    if ((call->guest = guest_dial(call->sandbox.id, err)) < 0)
        return error_set(err, ECONNRESET, "the sandbox has stopped; try again");
    const struct operation *operation = operation_find("guest_rewrite");
    owned_frame struct frame reply = { 0 };
    if (guest_send(call, operation, arguments, err) < 0 ||
        (send_bytes(steps.data, steps.size, call, err) < 0 && err->code != ECONNRESET) ||
        guest_receive(call, &reply, deadline_in(SILENCE_SECONDS), err) < 0)
        return error_result(err);

    attempt->has_written = json_object_get(reply.message, "head");
    if (attempt->has_written && write_files(call, &attempt->plan, &reply, err) < 0)
        return error_result(err);
    return guest_take_result(operation, &reply, attempt->outcome, err);
}

/* The guest's list is untrusted. */
static void take_refusals(struct attempt *attempt, bool done, json_t *refused)
{
    struct plan *plan = &attempt->plan;
    size_t index;
    json_t *refusal;
    json_array_foreach (json_object_get(attempt->outcome, "refused"), index, refusal) {
        uint64_t number = (uint64_t)json_get_integer(refusal, "step");
        int64_t reason = json_get_integer(refusal, "reason");
        if (number >= plan->count || reason <= REFUSAL_NONE || reason >= REFUSAL_COUNT)
            continue;

        struct plan_step *step = &plan->steps[number];
        json_object_set_new_nocheck(refused, step->path, json_integer(reason));
        (done ? plan_leave : plan_conflict)(plan, step->path, refusal_texts[reason]);
        step->dropped = true;
    }
}

static int refuse(const struct plan *plan, const char *advice, struct error *err)
{
    owned_buffer struct buffer text = { 0 };
    size_t named = 0, count = json_object_size(plan->conflicts);
    const char *path;
    json_t *reason, *before = NULL;
    json_object_foreach (plan->conflicts, path, reason) {
        if (named > 0 && text.size + strlen(path) > CONFLICT_TEXT_SIZE)
            break;
        owned_mem char *start = xstrndup(path, CONFLICT_TEXT_SIZE / 2);
        git_patch_add_name(&text, named++ ? ", " : "", start);
        if (!json_equal(reason, before))
            buffer_printf(&text, " (%s)", json_text(reason));
        before = reason;
    }
    if (named < count)
        buffer_printf(&text, " and %zu more, which dryRun lists", count - named);
    return error_set(err, EEXIST, "nothing was changed, because of a conflict in %.560s; %s",
                     buffer_text(&text), advice);
}

/* Returns how many did not fit. */
static size_t list_paths(json_t *reasons, const char *key, size_t room, json_t *result)
{
    if (json_object_size(reasons) > 0 && !json_object_get(result, key))
        json_object_set_new(result, key, json_array());

    size_t missing = json_object_size(reasons);
    const char *path;
    json_t *reason;
    json_object_foreach (reasons, path, reason) {
        owned_mem char *absolute = xformat(WORKSPACE "/%s", path);
        size_t size = strlen(absolute) + json_string_length(reason);
        if (size > room)
            break;
        room -= size;
        missing--;
        json_array_append_new(
            json_object_get(result, key),
            json_pack("{so sO}", "path", json_lossy(absolute, strlen(absolute)), "reason", reason));
    }
    return missing;
}

static void describe(const struct call *call, const struct plan *plan, json_t *result)
{
    size_t budget = call->client->budget, lost = 0;
    owned_diff_rows struct diff_rows rows = { .room = budget / 4 };
    const struct plan_step *first_lost = NULL;
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->dropped || !(step->now.mode || step->wanted.mode))
            continue;
        scope_add_row(&rows, plan->scope, step->path, step->now.mode, step->wanted.mode);
        if (plan_step_destroys_unsaved(step) && lost++ == 0)
            first_lost = step;
    }

    size_t unlisted = list_paths(plan->left, "notRestored", budget / 4, result) +
                      list_paths(plan->conflicts, "conflicts", budget / 4, result);
    rows.truncated |= unlisted > 0;
    diff_rows_finish(&rows, result);
    if (first_lost) {
        owned_buffer struct buffer name = { 0 };
        git_patch_add_name(&name, "", first_lost->path);
        if (lost > 1)
            buffer_printf(&name, " and %zu more", lost - 1);
        json_add_message(result, "An undo of this cannot bring back %s: %s.", name.data,
                         content_state_text(first_lost->now.state));
    }
}

/* Returns 1 if the guest refused, and another attempt may do better. */
static int try_once(struct call *call, struct rewrite_request *request, struct attempt *attempt,
                    json_t *refused, struct error *err)
{
    struct plan *plan = &attempt->plan;
    if (scope_open_history(&call->sandbox, &attempt->history, err) < 0)
        return error_result(err);
    plan->history = plan->source = attempt->history;
    if (request->make_plan(plan, request->context, err) < 0 || plan_finish(plan, err) < 0)
        return error_result(err);
    if (json_object_size(plan->conflicts) > 0 || plan->count == 0)
        return 0;

    int status = ask_guest(call, attempt, err);
    drop_fd(&call->guest);
    if (status < 0)
        return status;

    bool done = json_get_flag(attempt->outcome, "done");
    take_refusals(attempt, done, refused);
    if (!done && (attempt->has_written || json_object_size(plan->conflicts) == 0))
        return error_set(err, EPROTO, "the sandbox sent a bad answer");
    return !done;
}

static int finish(struct call *call, const struct rewrite_request *request, struct attempt *attempt,
                  int status, json_t *result, struct error *err)
{
    /* An open history would keep its log from being emptied. */
    history_close(&attempt->history);
    if (attempt->has_written)
        history_save_call(call, status < 0 ? NULL : request->details);
    if (status < 0 && attempt->has_written)
        return error_set(err, err->code,
                         "%.400s. Some files may have changed, and none is half written; %s to "
                         "finish",
                         err->text, request->repeat ?: "repeat the call");
    if (status < 0)
        return status;

    if (json_object_size(attempt->plan.conflicts) > 0 && !attempt->only_check)
        return refuse(&attempt->plan, request->advice, err);
    if (attempt->only_check)
        json_add_message(result, "A dry run: nothing was changed.");
    describe(call, &attempt->plan, result);
    if (json_get_flag(attempt->outcome, "guessesAuthors") &&
        attempt->plan.source == attempt->plan.history)
        json_add_message(result, "In this host folder, a person's edit during a call counts as the "
                                 "call's, so check the changes; an undo takes them back.");
    return 0;
}

int rewrite_run(struct call *call, struct rewrite_request *request, json_t *result,
                struct error *err)
{
    /* A guest does not wait long for its request. */
    drop_fd(&call->guest);
    json_auto_t *scope = NULL;
    if (scope_parse(request->paths, &scope, err) < 0)
        return error_result(err);

    json_auto_t *refused = json_object();
    json_auto_t *mounts = attachments_mount_points(&call->sandbox, MOUNTS_IN_HISTORY);
    for (int number = 1;; number++) {
        owned_by(attempt_free) struct attempt attempt = {
            .plan = plan_begin(scope, refused, mounts),
            .outcome = json_object(),
            .partly = request->partly && number > 1,
            .only_check = json_get_flag(call->arguments, "dryRun"),
        };
        int status = try_once(call, request, &attempt, refused, err);
        if (status <= 0 || number == ATTEMPTS)
            return finish(call, request, &attempt, status, result, err);
    }
}
