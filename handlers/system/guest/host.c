/* The meter's call. */
#include "sandbox/guest/limits.h"

guest_handler guest_disk;

int guest_disk(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    (void)err;
    limits_set_disk((struct disk_report){
        .limit = json_get_integer(task->arguments, "limit"),
        .full = json_get_flag(task->arguments, "full"),
        .killed = json_get_flag(task->arguments, "killed"),
        .server = json_get_flag(task->arguments, "server"),
    });
    return 0;
}
