#include "handlers/app/guest/apps.h"

int app_ensure(const struct task *task, enum app_port port, struct error *err)
{
    (void)task;
    return app_dial(port, err);
}

int app_dial(enum app_port port, struct error *err)
{
    return error_set(err, ENOEXEC, "no app is at port %d", port);
}
