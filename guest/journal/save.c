/* The guest's end of a save, as proto/history.h describes it. */
#include "guest/journal/content.h"
#include "guest/journal/journal.h"
#include "guest/journal/large_files.h"
#include "guest/journal/listing.h"

/* Leaves room in the frame for one more record. */
#define RECORDS_SIZE (FRAME_DATA_LIMIT - 8 * KIB)

guest_handler guest_save;

struct save {
    const struct batch *batch;
    struct outbox outbox;
    struct buffer records; /* not yet sent */
    size_t record_count;
    struct frame answer;
};

static void save_free(struct save *save)
{
    buffer_free(&save->outbox.frames);
    buffer_free(&save->records);
    frame_free(&save->answer);
}

static int ask(struct save *save, const void *bytes, size_t size, struct error *err)
{
    frame_add(&save->outbox.frames, FRAME_DATA, bytes, size);
    return outbox_flush(&save->outbox, err)
               ?: frame_receive(save->outbox.socket, &save->answer, deadline_in(SAVE_STALL_SECONDS),
                                err);
}

static int send_present(struct save *save, struct view *view, const struct history_record *record,
                        struct error *err)
{
    struct stat sent;
    if (save->batch->deleted_file >= 0)
        return content_send_file(&save->outbox, save->batch->deleted_file, &sent, err);

    /* A large file is worth the wait for a stamp, without which it would be read twice. */
    if (record->now.size >= LARGE_FILE_SIZE && !record->now.stamp)
        sleep_ms(CLOCK_TICK_MS);
    if (content_send(&save->outbox, view, record->path, &sent, err) < 0)
        return error_result(err);
    large_files_note_read(record->path, &sent);
    return 0;
}

/* Sends the records, and then the contents that the host wants. */
static int send_records(struct save *save, struct error *err)
{
    if (save->record_count == 0)
        return 0;
    if (ask(save, save->records.data, save->records.size, err) < 0)
        return error_result(err);
    if (save->answer.kind != FRAME_DATA || save->answer.data.size != save->record_count)
        return error_set(err, EPROTO, "the host did not say which contents it wants");

    owned_view struct view now = view_of_workspace(), base = view_of_base();
    for (size_t i = 0, offset = 0; i < save->record_count; i++) {
        struct history_record record;
        char wanted = save->answer.data.data[i];
        if (history_record_next(&save->records, &offset, &record, err) <= 0 ||
            ((wanted & HISTORY_WANT_BASE) &&
             content_send(&save->outbox, &base, record.path, &(struct stat){ 0 }, err) < 0) ||
            ((wanted & HISTORY_WANT_NOW) && send_present(save, &now, &record, err) < 0))
            return error_result(err);
    }
    buffer_truncate(&save->records, 0);
    save->record_count = 0;
    return outbox_flush(&save->outbox, err);
}

static int add_record(const struct history_record *record, void *context, struct error *err)
{
    struct save *save = context;
    history_record_add(&save->records, record);
    save->record_count++;
    return save->records.size < RECORDS_SIZE ? 0 : send_records(save, err);
}

/* The store has a row for the file, so the base has no say. */
static int list_deleted_file(struct save *save, struct error *err)
{
    struct stat info;
    if (fstat(save->batch->deleted_file, &info) < 0)
        return error_errno(err, "look at a deleted file");
    const struct history_record record = { .path = save->batch->deleted_path,
                                           .now = version_of_file(&info) };
    return add_record(&record, save, err);
}

static int hand_over(struct task *task, struct save *save, struct error *err)
{
    const struct batch *batch = save->batch;
    const struct listing listing = {
        .dirty = &batch->paths,
        .by_host = batch->by_host,
        .no_store = batch->no_store,
        .thorough = batch->thorough,
        .sink = add_record,
        .context = save,
    };
    if (task_send(task, "head", batch->head, err) < 0 ||
        (batch->deleted_file >= 0 && list_deleted_file(save, err) < 0) ||
        listing_run(&listing, err) < 0 || send_records(save, err) < 0 || ask(save, "", 0, err) < 0)
        return error_result(err);
    if (!json_get_text(save->answer.message, "committed"))
        return error_set(err, EPROTO, "the host did not commit the save");
    return 0;
}

int guest_save(struct task *task, json_t *result, struct error *err)
{
    struct batch batch;
    if (journal_begin_save(task, &batch, err) < 0)
        return error_result(err);

    owned_by(save_free) struct save save = { &batch, .outbox.socket = task->peer };
    int status = batch.head ? hand_over(task, &save, err) : 0;
    const char *cursor = status < 0 ? NULL : json_get_text(save.answer.message, "committed");
    json_set_flag(result, "more", journal_end_save(&batch, cursor));
    return status;
}
