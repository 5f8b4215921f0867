#include "core/history/pull.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "lib/excerpt.h"
#include "proto/errors.h"
#include "proto/frame.h"
#include "store/history/store.h"

#define MESSAGE_LIMIT (16 * KIB)
#define READ_SIZE (128 * KIB)
/* About what a path adds to the store's log. */
#define PATH_BYTES 512

/* A small file is three frames, so the connection is read in larger pieces. */
struct connection {
    int guest;
    const struct pull *pull;
    struct buffer input;
    size_t taken;
    size_t records, path_bytes;
};

static void connection_free(struct connection *connection)
{
    buffer_free(&connection->input);
}

static int refuse(const char *fault, struct error *err)
{
    return error_set(err, EPROTO, "the sandbox sent a bad answer: %s", fault);
}

static int64_t next_deadline(const struct connection *connection)
{
    return MIN(connection->pull->deadline, deadline_in(connection->pull->silence));
}

static int await_bytes(struct connection *connection, size_t size, struct error *err)
{
    struct buffer *input = &connection->input;
    while (input->size - connection->taken < size) {
        if (connection->taken > 0)
            buffer_drop_front(input, connection->taken);
        connection->taken = 0;

        struct pollfd watched[] = { { connection->guest, POLLIN },
                                    { connection->pull->hangup, POLLRDHUP } };
        if (clock_ms() > connection->pull->deadline ||
            poll(watched, COUNT_OF(watched), deadline_timeout(next_deadline(connection))) == 0)
            return error_set(err, ETIMEDOUT, "the sandbox did not send its changes in time");
        if (watched[1].revents)
            return error_set(err, ECANCELED, "the client has gone");

        ssize_t count =
            recv(connection->guest, buffer_reserve(input, READ_SIZE), READ_SIZE, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
            return error_set(err, ECONNRESET, "the sandbox stopped while it sent its changes");
        buffer_commit(input, (size_t)MAX(count, 0));
    }
    return 0;
}

/* `body` is borrowed until the next frame. */
static int receive(struct connection *connection, enum frame_kind kind, struct buffer *body,
                   struct error *err)
{
    struct frame_header header;
    if (await_bytes(connection, FRAME_HEADER_SIZE, err) < 0 ||
        frame_header_decode((const uint8_t *)connection->input.data + connection->taken,
                            MESSAGE_LIMIT, &header, err) < 0 ||
        await_bytes(connection, FRAME_HEADER_SIZE + header.size, err) < 0)
        return error_result(err);

    *body = (struct buffer){ connection->input.data + connection->taken + FRAME_HEADER_SIZE,
                             header.size };
    connection->taken += FRAME_HEADER_SIZE + header.size;
    return header.kind == kind ? 0 : refuse("a save was broken off", err);
}

static int receive_message(struct connection *connection, json_t **message, struct error *err)
{
    struct buffer body = { 0 };
    return receive(connection, FRAME_MESSAGE, &body, err)
               ?: frame_message_decode(body.data, body.size, message, err);
}

static int receive_content(struct connection *connection, struct path_update *update, int want,
                           struct error *err)
{
    struct history_writer *writer = connection->pull->writer;
    uint64_t planned = want == HISTORY_WANT_BASE ? update->before.size : update->after.size;
    owned_content struct content_writer content = content_begin(writer->history, &update->before);
    struct buffer frame = { 0 };

    for (uint64_t total = 0;;) {
        if (receive(connection, FRAME_DATA, &frame, err) < 0)
            return error_result(err);
        if (frame.size == 0)
            break;
        total += frame.size;
        if (total > 2 * HISTORY_FILE_LIMIT)
            return refuse("a file has no end", err);

        /* A file may have grown since it was listed. */
        if (total > planned && !content.is_cut)
            content.is_cut = total > HISTORY_FILE_LIMIT ||
                             !writer_allow_growth(writer, MIN(frame.size, total - planned));
        if (content.is_cut)
            continue;
        uint64_t stored = content.stored;
        content_add(&content, frame.data, frame.size);
        if (writer_progress(writer, content.stored - stored, err) < 0)
            return error_result(err);
    }

    struct history_version read;
    if (receive(connection, FRAME_DATA, &frame, err) < 0 ||
        history_version_decode(&frame, &read, err) < 0)
        return error_result(err);
    uint64_t stored = content.stored;
    writer_take_content(update, want, &read, &content);
    return writer_progress(writer, content.stored - stored, err);
}

/* `updates` becomes an array of struct path_update, whose paths point into `records`. */
static int plan_records(struct connection *connection, const struct buffer *records,
                        struct buffer *updates, struct error *err)
{
    struct history_writer *writer = connection->pull->writer;
    owned_buffer struct buffer wants = { 0 };
    if (writer_check_room(writer, err) < 0)
        return error_result(err);

    for (size_t offset = 0;;) {
        struct path_update update = { 0 };
        int found = history_record_next(records, &offset, &update.record, err);
        if (found <= 0)
            return found
                       ?: frame_send_data(connection->guest, wants.data, wants.size,
                                          next_deadline(connection), err);
        if (++connection->records > HISTORY_RECORD_LIMIT)
            return error_set(err, ERROR_LIMIT_REACHED,
                             "/workspace has more than %d files and folders to save",
                             HISTORY_RECORD_LIMIT);
        if ((connection->path_bytes += strlen(update.record.path)) > HISTORY_PATH_BYTES_LIMIT)
            return error_set(err, ERROR_LIMIT_REACHED,
                             "/workspace has more than %s of paths to save",
                             size_text(HISTORY_PATH_BYTES_LIMIT).text);
        writer_plan(writer, &update);
        buffer_add(updates, &update, sizeof(update));
        buffer_add(&wants, &update.wants, 1);
    }
}

static int take_records(struct connection *connection, const struct buffer *frame,
                        struct error *err)
{
    struct history_writer *writer = connection->pull->writer;
    owned_buffer struct buffer records = { 0 };
    owned_buffer struct buffer updates = { 0 };
    buffer_add(&records, frame->data, frame->size);
    if (plan_records(connection, &records, &updates, err) < 0)
        return error_result(err);

    for (size_t at = 0; at < updates.size; at += sizeof(struct path_update)) {
        struct path_update update;
        memcpy(&update, updates.data + at, sizeof(update));
        for (int want = HISTORY_WANT_BASE; want <= HISTORY_WANT_NOW; want *= 2) {
            if ((update.wants & want) && receive_content(connection, &update, want, err) < 0)
                return error_result(err);
        }
        writer_apply(writer, &update);
        if (writer_progress(writer, PATH_BYTES, err) < 0)
            return error_result(err);
    }
    return 0;
}

/* A job's command is kept as a call's is: without credentials, and with no mark of its own. */
static json_t *details_in(const json_t *head, enum entry_source source)
{
    const char *id = json_get_text(head, "id");
    const char *text = json_get_text(head, "detail") ?: source == SOURCE_JOB ? NULL : id;
    owned_buffer struct buffer detail = { 0 };
    if (text)
        excerpt_add(&detail, text, EXCERPT_LIMIT);
    return json_pack("{ss* ss* ss* ss*}", "operation", json_get_text(head, "operation"),
                     "requestId", json_get_text(head, "requestId"), "job",
                     source == SOURCE_JOB ? id : NULL, "detail", detail.data);
}

static int take_listing(struct connection *connection, const char *cursor, struct error *err)
{
    for (struct buffer frame = { 0 };;) {
        if (receive(connection, FRAME_DATA, &frame, err) < 0)
            return error_result(err);
        if (frame.size == 0)
            return writer_end(connection->pull->writer, cursor, err);
        if (take_records(connection, &frame, err) < 0)
            return error_result(err);
    }
}

static int take_save(struct connection *connection, const json_t *head, struct error *err)
{
    const struct pull *pull = connection->pull;
    struct history_writer *writer = pull->writer;
    if (result_check(history_head_fields, head, err) < 0)
        return refuse("the head of a save is wrong", err);

    enum entry_source source = entry_source_named(json_get_text(head, "author"));
    bool lists_all = json_get_flag(head, "whole");
    if (!writer->history) {
        if (history_writer_open(writer, pull->store, err) < 0)
            return error_result(err);
        if (!lists_all && source != SOURCE_HOST)
            writer_start_at_base(writer);
    }

    bool has_ended = source == SOURCE_CALL && pull->call;
    json_auto_t *details = details_in(head, source);
    writer_begin(writer, (struct author){ source, has_ended ? pull->call : details,
                                          .goes_on = source == SOURCE_CALL && !has_ended,
                                          .lists_all = lists_all });

    /* A few records can cost hours of queries, such as trees within trees over many rows. */
    history_set_deadline(writer->history, pull->deadline);
    int status = take_listing(connection, json_get_text(head, "cursor"), err);
    history_set_deadline(writer->history, NO_DEADLINE);
    return status;
}

static int take_outcome(const json_t *message, struct error *err)
{
    const json_t *result = json_object_get(message, "result");
    const json_t *failure = json_object_get(message, "error");
    if (result)
        return json_get_flag(result, "more");
    bool is_unknown = error_from_wire(json_get_integer(failure, "code")) == EPROTO;
    return error_set(err, is_unknown ? ENOTSUP : EIO, "%.300s",
                     json_get_text(failure, "message") ?: "the sandbox sent a bad answer");
}

int history_pull(int guest, const struct pull *pull, struct error *err)
{
    owned_by(connection_free) struct connection connection = { guest, pull };
    json_auto_t *request =
        json_pack("{ss sO}", "operation", "guest_save", "arguments", pull->arguments);
    json_auto_t *first = NULL;
    if (frame_send_message(guest, request, next_deadline(&connection), err) < 0 ||
        receive_message(&connection, &first, err) < 0)
        return error_result(err);

    const json_t *head = json_object_get(first, "head");
    if (!head)
        return take_outcome(first, err);
    if (take_save(&connection, head, err) < 0)
        return error_result(err);

    json_auto_t *committed = json_pack("{ss}", "committed", json_get_text(head, "cursor"));
    json_auto_t *last = NULL;
    if (frame_send_message(guest, committed, next_deadline(&connection), err) < 0 ||
        receive_message(&connection, &last, err) < 0)
        return error_result(err);
    return take_outcome(last, err);
}
