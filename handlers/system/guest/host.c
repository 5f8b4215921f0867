/* Calls from the relay and the meter. */
#include "handlers/shell/guest/table.h"
#include "sandbox/guest/events.h"

guest_handler guest_events, guest_disk;

int guest_events(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    /* A relay calls again after any failure of its own, and may have missed some. */
    table_announce_all();
    return events_serve(task, err);
}

int guest_disk(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    (void)err;
    limits_set_disk(json_get_flag(task->arguments, "full"),
                    json_get_flag(task->arguments, "killed"));
    return 0;
}
