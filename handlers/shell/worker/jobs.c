/*
 * The guest knows its jobs while it lives. Their records in Redis outlast it, and so can say what
 * became of a job whose sandbox has stopped since.
 */
#include "fcgi/store/jobs.h"
#include "fcgi/guest.h"
#include "lib/log.h"
#include "lib/text.h"

worker_handler shell_background_recorded, shell_check_recorded;

int shell_background_recorded(struct call *call, json_t *result, struct error *err)
{
    if (guest_forward(call, result, err) < 0)
        return error_result(err);

    /* The job runs either way, and the relay records it when Redis is back. */
    if (jobs_record(call->sandbox.id, result, err) < 0)
        log_warn("%s", err->text);
    return 0;
}

/* For a record that the guest does not know. */
static void mark_gone(json_t *record)
{
    if (text_equal(json_get_text(record, "status"), "running"))
        json_set_text(record, "status", "lost");
}

static bool answers_to(const json_t *record, const char *id)
{
    int64_t pid;
    return text_equal(json_get_text(record, "id"), id) ||
           (parse_count(id, &pid) && pid == json_get_integer(record, "pid"));
}

static int check_forgotten(struct call *call, const char *id, json_t *result, struct error *err)
{
    json_auto_t *records = NULL;
    struct error unavailable;
    if (jobs_list(call->sandbox.id, &records, &unavailable) < 0)
        return error_set(err, unavailable.code, "%s", unavailable.text);

    for (size_t i = json_array_size(records); i-- > 0;) {
        if (!answers_to(json_array_get(records, i), id))
            continue;
        json_object_update(result, json_array_get(records, i));
        mark_gone(result);
        json_set_text(result, "output", "");
        json_set_integer(result, "nextOffset", json_get_integer(call->arguments, "offset"));
        json_set_flag(result, "truncated", false);
        json_add_message(result, "%s",
                         text_equal(json_get_text(result, "status"), "lost")
                             ? "The job died when its sandbox stopped; start it again."
                             : "The job's output is no longer kept.");
        return 0;
    }
    return error_result(err);
}

static void add_forgotten(const json_t *records, json_t *jobs)
{
    json_auto_t *known = json_object();
    size_t index;
    json_t *record;
    json_array_foreach (jobs, index, record)
        json_object_set(known, json_get_text(record, "id"), record);

    size_t added = 0;
    json_array_foreach (records, index, record) {
        if (json_object_get(known, json_get_text(record, "id")))
            continue;
        mark_gone(record);
        json_array_insert(jobs, added++, record);
    }
}

int shell_check_recorded(struct call *call, json_t *result, struct error *err)
{
    const char *id = json_get_text(call->arguments, "id");
    if (id) {
        int status = guest_forward(call, result, err);
        return status == -ENOENT ? check_forgotten(call, id, result, err) : status;
    }

    /* Redis is asked first, or a job that starts in between would look lost. */
    json_auto_t *records = NULL;
    if (jobs_list(call->sandbox.id, &records, err) < 0)
        log_warn("%s", err->text);
    if (guest_forward(call, result, err) < 0)
        return error_result(err);
    add_forgotten(records, json_object_get(result, "jobs"));
    return 0;
}
