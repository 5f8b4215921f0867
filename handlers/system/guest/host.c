/* The meter's call. */
#include "sandbox/guest/limits.h"

guest_handler guest_disk;

int guest_disk(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    (void)err;
    limits_set_disk(json_get_flag(task->arguments, "full"),
                    json_get_flag(task->arguments, "killed"));
    return 0;
}
