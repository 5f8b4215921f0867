#include "core/sandbox/guest.h"

#include "core/history/save.h"
#include "core/history/stores.h"
#include "core/sandbox/project.h"
#include "core/sandbox/secrets.h"
#include "core/sandbox/supervisor.h"
#include "lib/socket.h"
#include "proto/errors.h"
#include "proto/guest_settings.h"
#include "proto/history.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "proto/shell_fields.h"
#include "store/history/store.h"

/* On top of the time that the arguments themselves allow. */
#define PATIENCE_SECONDS 90
#define FRAME_SECONDS 60
#define DIAL_SECONDS 5

int guest_try_dial(const char *sandbox, struct error *err)
{
    owned_mem char *path = xformat(GUESTS_DIR "/%s", sandbox);
    return socket_dial(path, SOCK_STREAM, err);
}

int guest_dial(const char *sandbox, struct error *err)
{
    for (int64_t deadline = deadline_in(DIAL_SECONDS);; sleep_ms(10)) {
        int guest = guest_try_dial(sandbox, err);
        if (guest != -EAGAIN)
            return guest;
        if (clock_ms() > deadline)
            return error_set(err, EAGAIN, "the sandbox is not taking calls; stop and start it");
    }
}

/* So that a command's logs and spans can be tied to the call. */
static void add_trace(const struct call *call, json_t *env)
{
    owned_mem char *traceparent = span_traceparent(&call->span);
    json_set_text(env, "HUTCH_REQUEST_ID", call->client->request_id);
    json_set_text(env, "TRACEPARENT", traceparent);
}

/* The guest keeps no settings: each call brings them. */
static json_t *request_for(const struct call *call, const struct operation *operation,
                           const json_t *arguments)
{
    const struct sandbox_settings *own = &call->sandbox.settings;
    json_auto_t *env = json_pack("{ss}", "TZ", settings.timezone);
    owned_mem char *gitconfig = NULL;
    if (call->caller && operation->effect != EFFECT_NONE) {
        add_trace(call, env);
        if (settings.preview_domain) /* or Vite would refuse the names of previews */
            json_object_set_new(env, "__VITE_ADDITIONAL_SERVER_ALLOWED_HOSTS",
                                json_sprintf(".%s", settings.preview_domain));
        gitconfig = secrets_add_placeholders(&call->sandbox, env);
    }
    json_object_update(env, own->env);

    json_t *sandbox = guest_settings_json(&(struct guest_settings){
        .memory = own->memory,
        .pids = own->pids,
        .disk = own->disk,
        .env = env,
        .browser_policies = own->browser_policies,
        .gitconfig = gitconfig,
        .from_console = call->caller && call->caller->signed_in,
    });

    json_t *request = json_pack("{ss so}", "operation", operation->name, "sandbox", sandbox);
    json_object_set(request, "arguments", (json_t *)arguments);
    json_set_integer(request, "budget", (int64_t)call->client->budget);
    return request;
}

static int explain_silence(struct error *err)
{
    if (err->code == ECONNRESET)
        return error_set(err, ECONNRESET,
                         "the sandbox stopped during the call, which may or may not "
                         "have taken effect; the next call starts it again");
    if (err->code == ETIMEDOUT)
        return error_set(err, ETIMEDOUT, "the sandbox did not answer in time; stop and start it");
    if (err->code == EPROTO)
        return error_prefix(err, "the sandbox sent a bad answer");
    return error_result(err);
}

static int take_error(const json_t *failure, struct error *err)
{
    int code = error_from_wire(json_get_integer(failure, "code"));
    const char *message = json_get_text(failure, "message");

    /* A guest has no say in who is signed in, whether the caller is there, or where a call runs. */
    bool plausible =
        code && code != ERROR_UNAUTHORIZED && code != ECANCELED && code != ERROR_OTHER_NODE;
    return error_set(err, plausible ? code : EPROTO, "%s",
                     message ?: "the sandbox sent a bad answer");
}

static int send_request(struct call *call, const struct operation *operation,
                        const json_t *arguments, enum history_request history, struct error *err)
{
    json_auto_t *request = request_for(call, operation, arguments);
    /* What a request to a port changes is the work of the server there, and saved as that. */
    bool is_recorded = call->sandbox.settings.history && operation->flow != FLOW_TUNNEL;
    json_set_integer(request, "history", is_recorded ? history : HISTORY_OFF);
    if (frame_send_message(call->guest, request, deadline_in(PATIENCE_SECONDS), err) < 0)
        return explain_silence(err);
    return 0;
}

int guest_send(struct call *call, const struct operation *operation, const json_t *arguments,
               struct error *err)
{
    return send_request(call, operation, arguments, HISTORY_REGARDLESS, err);
}

static int reconnect(struct call *call, struct error *err)
{
    if (call->guest < 0 && (call->guest = guest_dial(call->sandbox.id, err)) < 0)
        return error_set(err, ECONNRESET, "the sandbox has stopped");
    return 0;
}

int guest_save_first(struct call *call, struct error *err)
{
    if (!call->sandbox.settings.history)
        return 0;
    drop_fd(&call->guest); /* a guest does not wait long for its request */
    return history_save_before_call(call, err) ?: reconnect(call, err);
}

int guest_receive(struct call *call, struct frame *frame, int64_t deadline, struct error *err)
{
    if (call_wait(call, call->guest, deadline, err) == 0 &&
        frame_receive(call->guest, frame, deadline_in(FRAME_SECONDS), err) >= 0) {
        json_t *changes = json_object_get(frame->message, "changes");
        if (changes) {
            json_decref(call->history.changes);
            call->history.changes = json_incref(changes);
        }
        return 0;
    }

    const char *cause = err->code == ECONNRESET ? supervisor_stop_cause(&call->sandbox) : NULL;
    int status = explain_silence(err);
    return cause ? error_prefix(err, "%s", cause) : status;
}

int guest_take_result(const struct operation *operation, const struct frame *reply, json_t *result,
                      struct error *err)
{
    json_t *answer = json_object_get(reply->message, "result");
    if (!answer)
        return take_error(json_object_get(reply->message, "error"), err);
    if (result_check(operation->result, answer, err) < 0)
        return explain_silence(err);
    return json_object_update(result, answer);
}

static int64_t deadline_for(const json_t *arguments)
{
    double queueing = json_get_text(arguments, "sessionId") ? SESSION_QUEUE_SECONDS : 0;
    return deadline_in(json_get_number(arguments, "timeout") + json_get_number(arguments, "wait") +
                       queueing + PATIENCE_SECONDS);
}

static int ask_once(struct call *call, const struct operation *operation, const json_t *arguments,
                    enum history_request history, json_t *result, struct error *err)
{
    owned_frame struct frame reply = { 0 };
    bool answered = reconnect(call, err) == 0 &&
                    send_request(call, operation, arguments, history, err) == 0 &&
                    guest_receive(call, &reply, deadline_for(arguments), err) == 0;
    drop_fd(&call->guest);
    return answered ? guest_take_result(operation, &reply, result, err) : error_result(err);
}

int guest_ask(struct call *call, const char *name, const json_t *arguments, json_t *result,
              struct error *err)
{
    const struct operation *operation = operation_find(name);
    call->history.starts_at_base = operation->effect != EFFECT_NONE &&
                                   call->sandbox.settings.history &&
                                   !history_exists(history_store_of(&call->sandbox).text);
    enum history_request history = call->history.starts_at_base ? HISTORY_NO_STORE : HISTORY_ON;

    int status = ask_once(call, operation, arguments, history, result, err);
    if (status == -ERROR_UNSAVED)
        status = guest_save_first(call, err)
                     ?: ask_once(call, operation, arguments, HISTORY_REGARDLESS, result, err);
    if (status < 0)
        return status;
    project_explain_git(&call->sandbox, result);
    return 0;
}

int guest_ask_briefly(const char *sandbox, const char *name, double seconds, json_t *result,
                      struct error *err)
{
    int64_t deadline = deadline_in(seconds);
    json_auto_t *request = json_pack("{ss}", "operation", name);
    owned_frame struct frame reply = { 0 };

    owned_fd int guest = guest_try_dial(sandbox, err);
    if (guest < 0 || frame_send_message(guest, request, deadline, err) < 0 ||
        frame_receive(guest, &reply, deadline, err) < 0)
        return error_result(err);
    return guest_take_result(operation_find(name), &reply, result, err);
}

int guest_forward(struct call *call, json_t *result, struct error *err)
{
    return guest_ask(call, call->operation->name, call->arguments, result, err);
}
