#include "guest/dispatch.h"

#include <stdatomic.h>

#include "guest/egress.h"
#include "guest/journal/journal.h"
#include "guest/settings.h"
#include "lib/text.h"
#include "proto/errors.h"

#define REQUEST_SECONDS 60

static atomic_int callers;
static _Atomic int64_t last_caller;

void tasks_count_caller(int change)
{
    last_caller = clock_ms();
    callers += change;
}

int64_t tasks_idle_ms(void)
{
    return callers > 0 ? 0 : clock_ms() - last_caller;
}

static int run_handler(const struct operation *operation, struct task *task, json_t *result,
                       struct error *err)
{
    int64_t reported = egress_reported();
    int status = operation->in_guest(task, result, err);
    if (!field_find(operation->result, "networkDenied") || status == -ECANCELED)
        return status;
    if (status >= 0) {
        egress_explain(reported, result);
        return status;
    }

    json_auto_t *refusals = json_object();
    egress_explain(reported, refusals);
    const char *why = json_get_text(refusals, "message");
    return why ? error_set(err, err->code, "%.400s. %s", err->text, why) : status;
}

static bool is_for_a_caller(const struct operation *operation)
{
    return operation->access != ACCESS_NOBODY ||
           text_in(operation->name, CHOICES("guest_attach", "guest_run"));
}

int task_run(const struct operation *operation, struct task *task, json_t *result,
             struct error *err)
{
    /* Without history, Hutch's own calls and the relay's streams are of no concern to a journal. */
    if (operation->effect == EFFECT_NONE || (!task->history && operation->access == ACCESS_NOBODY))
        return run_handler(operation, task, result, err);

    struct journal_call call;
    if (journal_begin_call(&call, task, operation, err) < 0)
        return error_result(err);
    int status = run_handler(operation, task, result, err);
    task->changes = journal_end_call(&call);
    return status;
}

static int run(struct task *task, json_t *result, struct error *err)
{
    int64_t deadline = deadline_in(REQUEST_SECONDS);
    struct frame_header header;
    if (frame_receive_header(task->peer, &header, deadline, err) < 0)
        return error_result(err);

    task_reserve(task, header.size);
    owned_frame struct frame request = { 0 };
    if (frame_receive_body(task->peer, header, &request, deadline_in(REQUEST_SECONDS), err) < 0)
        return error_result(err);

    const struct operation *operation = operation_find(json_get_text(request.message, "operation"));
    if (!operation || !operation->in_guest)
        return error_set(err, EPROTO, "the guest has no such operation; restart the sandbox");

    task->arguments = json_object_get(request.message, "arguments");
    task->settings = guest_settings_read(json_object_get(request.message, "sandbox"));
    task->budget = (size_t)json_get_integer(request.message, "budget");
    task->history = (enum history_request)json_get_integer(request.message, "history");
    if (!is_for_a_caller(operation))
        return task_run(operation, task, result, err);

    settings_remember(task->settings, operation->effect);
    tasks_count_caller(1);
    int status = task_run(operation, task, result, err);
    tasks_count_caller(-1);
    return status;
}

static void release(struct task *task)
{
    drop_fd(&task->peer);
    task_unreserve(task);
    json_decref(task->changes);
}

static int reply(struct task *task, const char *kind, json_t *body, struct error *err)
{
    json_auto_t *message = json_pack("{sO sO*}", kind, body, "changes", task->changes);
    owned_buffer struct buffer frame = { 0 };
    return frame_add_message(&frame, message, err)
               ?: frame_send_frames(task->peer, &frame, NO_DEADLINE, err);
}

void task_serve(int peer)
{
    owned_by(release) struct task task = { .peer = peer };
    json_auto_t *result = json_object();
    struct error err, ignored;

    if (run(&task, result, &err) == 0 && reply(&task, "result", result, &err) == 0)
        return;

    json_auto_t *failure = json_pack("{si}", "code", error_to_wire(err.code));
    json_set_text(failure, "message", err.text);
    reply(&task, "error", failure, &ignored);
}
