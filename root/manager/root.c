#include "root/manager/root.h"

#include "lib/log.h"

struct manager_settings manager_settings;

static struct manager_reply reply;

int64_t root_ask(struct manager_request request, struct error *err)
{
    if (write(MANAGER_REQUEST_FD, &request, sizeof(request)) != sizeof(request) ||
        read(MANAGER_REQUEST_FD, &reply, sizeof(reply)) != sizeof(reply))
        _exit(EXIT_FAILURE);
    if (reply.err.code)
        *err = reply.err;
    return reply.result;
}

int64_t root_tell(struct manager_request request)
{
    struct error ignored;
    return root_ask(request, &ignored);
}

const char *root_reply_text(void)
{
    return reply.text;
}

bool root_load_settings(void)
{
    static json_t *values; /* the members point into it */
    bool announced = root_tell((struct manager_request){ MANAGER_SETTINGS }) > 0;
    json_decref(values);
    values = json_loads(root_reply_text(), 0, NULL);
    manager_settings = (struct manager_settings){ 0 };
    members_unpack(manager_settings_fields, values, &manager_settings);
    log_init("hutch", manager_settings.log_level);
    return announced;
}
