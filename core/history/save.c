#include "core/history/save.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/call/audit.h"
#include "core/history/pull.h"
#include "core/history/stores.h"
#include "lib/io.h"
#include "lib/log.h"
#include "lib/socket.h"
#include "proto/errors.h"
#include "proto/history_due.h"
#include "proto/layout.h"
#include "proto/node.h"
#include "store/history/retention.h"
#include "store/history/store.h"

/* A change of more than this is saved after its call has been answered. */
#define SMALL_PATHS 64
#define SMALL_BYTES ((int64_t)MIB)
/* The host, and then whoever else; more only if they keep writing. */
#define AUTHORS_IN_A_ROW 4
/* After a save has run into a limit, the next waits so many times as long as that one took. */
#define BACK_OFF 10
#define SAVE_SECONDS 900
#define SILENCE_SECONDS 60
#define STOP_SAVE_SECONDS 30
#define STOP_SILENCE_SECONDS 5
#define LOCK_PAUSE_MS 100
/* No guest expects this cursor, so it lists everything. */
#define UNKNOWN_CURSOR "unknown"

struct patience {
    double silence, total;
};

static const struct patience usual = { SILENCE_SECONDS, SAVE_SECONDS },
                             before_stop = { STOP_SILENCE_SECONDS, STOP_SAVE_SECONDS };

/* A sandbox's store, for as long as its lock is held. */
struct session {
    const struct sandbox *sandbox;
    struct patience patience;
    int64_t deadline;
    int hangup; /* a client's, whose going ends the save; or -1 */
    int lock;
    struct store_name store;
    struct history_writer writer;

    bool thorough, final, lists_all;
    const json_t *call; /* the details of a call that has just ended */
};

static struct session session_for(const struct sandbox *sandbox, struct patience patience)
{
    return (struct session){
        .sandbox = sandbox,
        .patience = patience,
        .deadline = deadline_in(patience.total),
        .hangup = -1,
        .lock = -1,
        .writer.limit = (uint64_t)sandbox->settings.disk,
    };
}

static void session_end(struct session *session)
{
    history_writer_close(&session->writer);
    drop_fd(&session->lock);
}

#define owned_session owned_by(session_end)

static int session_begin(struct session *session, struct error *err)
{
    const char *id = session->sandbox->id;
    for (int pause = 1; (session->lock = history_lock(id, 0, err)) == -EAGAIN;) {
        if (clock_ms() > session->deadline)
            break;
        if (poll(&(struct pollfd){ session->hangup, POLLRDHUP }, 1, pause) > 0)
            return error_set(err, ECANCELED, "the client has gone");
        pause = MIN(pause + 1, LOCK_PAUSE_MS);
    }
    if (session->lock < 0)
        return error_result(err);

    session->store = history_store_of(session->sandbox);
    const char *store = session->store.text;
    return history_exists(store) ? history_writer_open(&session->writer, store, err) : 0;
}

static bool can_save(const struct sandbox *sandbox)
{
    return sandbox->settings.history && sandbox->state == SANDBOX_RUNNING &&
           node_holds(sandbox->row);
}

/* These are in memory, so a restart of the server or a power cut takes them away. */
static char *clean_mark(const char *sandbox)
{
    return xformat(WORKER_DIR "/%s.clean", sandbox);
}

static char *back_off_mark(const char *sandbox)
{
    return xformat(WORKER_DIR "/%s.too-large", sandbox);
}

/* Returns whether the mark was there. */
static bool take_clean_mark(const char *sandbox)
{
    owned_mem char *mark = clean_mark(sandbox);
    return unlink(mark) == 0;
}

void history_distrust(const char *sandbox)
{
    take_clean_mark(sandbox);
}

/* NULL for a store that no save has reached, and whose sandbox began as its base. */
static const char *cursor_to_send(const struct session *session)
{
    const struct save_state *state = &session->writer.state;
    if (!session->writer.history || (state->started && !*state->cursor))
        return NULL;
    bool was_clean = take_clean_mark(session->sandbox->id);
    if (!state->started || session->lists_all ||
        (text_equal(state->cursor, HISTORY_CLEAN_CURSOR) && !was_clean))
        return UNKNOWN_CURSOR;
    return state->cursor;
}

static int pull_one_author(struct session *session, struct error *err)
{
    const char *id = session->sandbox->id;
    owned_mem char *socket = xformat(GUESTS_DIR "/%s", id);
    owned_fd int guest = socket_dial(socket, SOCK_STREAM, err);
    if (guest < 0)
        return error_set(err, guest == -EAGAIN ? EAGAIN : ESRCH, "the sandbox is not taking calls");

    json_auto_t *arguments =
        json_pack("{ss* sb sb}", "cursor", cursor_to_send(session), "thorough", session->thorough,
                  "final", session->final && session->writer.history);
    const struct pull pull = {
        .store = session->store.text,
        .writer = &session->writer,
        .arguments = arguments,
        .call = session->call,
        .silence = session->patience.silence,
        .deadline = session->deadline,
        .hangup = session->hangup,
    };
    session->lists_all = false;
    return history_pull(guest, &pull, err);
}

static int check_back_off(const char *sandbox, struct error *err)
{
    owned_mem char *mark = back_off_mark(sandbox);
    owned_buffer struct buffer text = { 0 };
    char *cause;
    if (file_load(AT_FDCWD, mark, &text, err) < 0 ||
        strtoll(buffer_text(&text), &cause, 10) < clock_ms())
        return 0;
    return error_set(err, ERROR_LIMIT_REACHED, "%s", cause + strspn(cause, " "));
}

static void end_back_off(const char *sandbox)
{
    owned_mem char *mark = back_off_mark(sandbox);
    unlink(mark);
}

static void back_off(const char *sandbox, int64_t began, const struct error *cause)
{
    owned_mem char *mark = back_off_mark(sandbox);
    owned_mem char *text =
        xformat("%" PRId64 " %s", clock_ms() + BACK_OFF * (clock_ms() - began), cause->text);
    file_publish(mark, text, 0600, &(struct error){ 0 });
}

/* ESRCH if the sandbox has no guest. */
static int pull_all(struct session *session, struct error *err)
{
    struct history_writer *writer = &session->writer;
    const char *id = session->sandbox->id;
    int64_t began = clock_ms();
    if (check_back_off(id, err) < 0 ||
        (writer->history && retention_make_room(writer->history, writer->limit, err) < 0))
        return error_result(err);

    int more = 1;
    for (int round = 0; more > 0 && round < AUTHORS_IN_A_ROW; round++)
        more = pull_one_author(session, err);
    if (more == -ERROR_LIMIT_REACHED)
        back_off(id, began, err);
    if (more < 0 || !writer->history)
        return MIN(more, 0);

    if (more == 0 && writer->state.promised) { /* its changes came to nothing */
        writer->state.promised = 0;
        return writer_commit(writer, err);
    }
    return 0;
}

static int run_session(struct session *session, struct error *err)
{
    int status = session_begin(session, err) ?: pull_all(session, err);
    return status == -ESRCH || status == -ENOTSUP ? 0 : status;
}

static void ask_for_retention(const struct session *session)
{
    if (session->writer.history && retention_is_due(session->writer.history))
        history_mark_due(session->sandbox->id);
}

static int save_once(const struct sandbox *sandbox, bool thorough, int hangup, struct error *err)
{
    if (!can_save(sandbox))
        return 0;
    owned_session struct session session = session_for(sandbox, usual);
    session.thorough = thorough;
    session.hangup = hangup;
    if (run_session(&session, err) < 0)
        return error_result(err);
    ask_for_retention(&session);
    return 0;
}

/* A damaged store is set aside as it is closed, and then its successor begins. */
static int save(const struct sandbox *sandbox, bool thorough, struct error *err)
{
    int status = save_once(sandbox, thorough, -1, err);
    return status == -EUCLEAN ? save_once(sandbox, thorough, -1, err) : status;
}

int history_save(const struct sandbox *sandbox, struct error *err)
{
    return save(sandbox, true, err);
}

int history_save_lightly(const struct sandbox *sandbox, struct error *err)
{
    return save(sandbox, false, err);
}

int history_maintain(const struct sandbox *sandbox, struct error *err)
{
    if (!can_save(sandbox))
        return 0;
    owned_session struct session session = session_for(sandbox, usual);
    struct history_writer *writer = &session.writer;
    if (run_session(&session, err) < 0)
        return error_result(err);
    return writer->history && retention_is_due(writer->history)
               ? retention_run(writer->history, writer->limit, err)
               : 0;
}

/* Says it once for a call. */
static void note_failure(struct call *call, const struct error *err)
{
    if (!call->history.has_failed)
        json_add_message(call->notes, "History was not saved, so undo may miss this: %.400s.",
                         err->text);
    call->history.has_failed = true;
}

int history_save_before_call(struct call *call, struct error *err)
{
    int status = save_once(&call->sandbox, false, call->client->hangup, err);
    if (status == -EUCLEAN) {
        json_add_message(call->notes, "Note that %.400s.", err->text);
        status = save_once(&call->sandbox, false, call->client->hangup, err);
    }
    if (status == -ECANCELED)
        return status;
    if (status < 0)
        note_failure(call, err);
    call->history.starts_at_base = false;
    call->history.since_us = wall_clock_us();
    return 0;
}

static json_t *details_of(const struct call *call, const json_t *more)
{
    const struct caller *caller = call->caller;
    json_t *details = json_pack("{ss ss* ss* ss*}", "operation", call->operation->name, "requestId",
                                call->client->request_id, "user", caller ? caller->user : NULL,
                                "key", caller ? caller->key_name : NULL);
    if (call->operation->access != ACCESS_PUBLIC) /* or a credential is among its arguments */
        audit_add_detail(call, details);
    json_object_update(details, (json_t *)more);
    return details;
}

/* Calls that run at once may share an entry, which whichever ends first has saved. */
static int name_checkpoint(struct call *call, struct history_writer *writer, struct error *err)
{
    owned_entry struct history_entry entry = { .number = HISTORY_END };
    int found;
    do
        found = history_entry_before(writer->history, entry.number, &entry, err);
    while (found > 0 && entry.source == SOURCE_HOST);

    bool is_promised = found > 0 && entry.number == writer->state.promised;
    bool is_own = found > 0 && entry.source != SOURCE_START &&
                  entry.time >= (call->history.since_us ?: call->span.began_us);
    if (is_promised || is_own)
        json_set_text(call->notes, "checkpoint", entry.id);
    return MIN(found, 0);
}

/* The call has a guest or has had one just now, and a deletion waits for the lock. */
static int make_store(struct session *session, struct error *err)
{
    owned_sandbox struct sandbox now = { 0 };
    if (sandboxes_find_by_id(session->sandbox->id, &now, err) < 0 ||
        now.state == SANDBOX_DELETING || !node_holds(now.row))
        return error_set(err, ESRCH, "the sandbox has gone");
    if (history_writer_open(&session->writer, session->store.text, err) < 0)
        return error_result(err);
    writer_start_at_base(&session->writer);
    return writer_commit(&session->writer, err);
}

int history_start(const struct sandbox *sandbox, struct error *err)
{
    if (!can_save(sandbox) || history_exists(history_store_of(sandbox).text))
        return 0;
    owned_session struct session session = session_for(sandbox, usual);
    if (run_session(&session, err) < 0)
        return error_result(err);
    return session.writer.history ? 0 : make_store(&session, err);
}

static int save_call(struct call *call, const json_t *more, bool can_wait, struct error *err)
{
    json_auto_t *details = details_of(call, more);
    const struct author author = { SOURCE_CALL, details };
    owned_session struct session session = session_for(&call->sandbox, usual);
    struct history_writer *writer = &session.writer;
    session.call = details;
    session.thorough = more;

    if (session_begin(&session, err) < 0 ||
        (!writer->history && call->history.starts_at_base && make_store(&session, err) < 0))
        return error_result(err);

    if (can_wait && writer->state.started) {
        if (writer_check_room(writer, err) < 0 || check_back_off(call->sandbox.id, err) < 0)
            return error_result(err);
        writer_promise(writer, author);
        history_mark_due(call->sandbox.id);
    } else {
        int status = pull_all(&session, err);
        if (status < 0 || !writer->history)
            return status;
        ask_for_retention(&session);
    }
    writer_claim(writer, author, call->span.began_us);
    return writer_commit(writer, err) ?: name_checkpoint(call, writer, err);
}

void history_save_call(struct call *call, const json_t *details)
{
    json_auto_t *changes = take_ptr(call->history.changes);
    bool is_large = json_get_integer(changes, "paths") > SMALL_PATHS ||
                    json_get_integer(changes, "bytes") > SMALL_BYTES;
    if (!can_save(&call->sandbox))
        return;

    struct error err;
    int status = save_call(call, details, is_large && !details, &err);
    if (status < 0 && status != -ESRCH && status != -ENOTSUP)
        note_failure(call, &err);
}

int history_before_start(const struct sandbox *sandbox, struct error *err)
{
    int has_changed = history_choose_store(sandbox, err);
    if (has_changed > 0) {
        history_distrust(sandbox->id);
        end_back_off(sandbox->id);
    }
    return MIN(has_changed, 0);
}

void history_save_last(const struct sandbox *sandbox, bool stops)
{
    if (!sandbox->settings.history)
        return;
    owned_session struct session session = session_for(sandbox, before_stop);
    session.thorough = true;
    session.final = stops;

    struct error err;
    if (run_session(&session, &err) < 0) {
        log_warn("cannot save the history of %s: %s", sandbox->id, err.text);
    } else if (stops && text_equal(session.writer.state.cursor, HISTORY_CLEAN_CURSOR)) {
        owned_mem char *mark = clean_mark(sandbox->id);
        file_publish(mark, "", 0600, &err);
    }
    end_back_off(sandbox->id);
}

bool history_needs_base(const struct sandbox *sandbox)
{
    owned_session struct session session = session_for(sandbox, before_stop);
    return sandbox->settings.history && session_begin(&session, &(struct error){ 0 }) == 0 &&
           session.writer.history && !session.writer.state.ignores_base;
}

static int save_base(struct session *session, struct error *err)
{
    struct history_writer *writer = &session->writer;
    int status = run_session(session, err);
    if (status < 0 || !writer->history || writer->state.ignores_base)
        return status;

    session->deadline = deadline_in(usual.total);
    session->lists_all = writer->copies_base = true;
    if (pull_all(session, err) < 0)
        return error_result(err);
    writer->state.ignores_base = true;
    return writer_commit(writer, err);
}

void history_save_base(struct call *call)
{
    owned_session struct session session = session_for(&call->sandbox, before_stop);
    session.thorough = true;

    struct error err;
    if (call->sandbox.settings.history && save_base(&session, &err) < 0)
        note_failure(call, &err);
    history_distrust(call->sandbox.id);
}

void history_note_restore(struct call *call)
{
    struct error err;
    if (call->sandbox.settings.history && history_exists(history_store_of(&call->sandbox).text) &&
        save_call(call, NULL, true, &err) < 0 && err.code != ESRCH)
        note_failure(call, &err);
}

void history_delete(const char *sandbox)
{
    struct error err;
    owned_fd int lock = history_lock(sandbox, deadline_in(before_stop.total), &err);
    if (lock < 0)
        log_warn("%s: %s", sandbox, err.text);

    end_back_off(sandbox);
    history_distrust(sandbox);
    history_forget_choice(sandbox);
    json_auto_t *stores = history_stores(sandbox);
    const char *store;
    json_t *unused;
    json_object_foreach (stores, store, unused)
        history_remove(store);
}
