#include "handlers/project/worker/project.h"

int project_settle(const struct call *call, const json_t *arguments, json_t *settings,
                   struct error *err)
{
    (void)call, (void)arguments, (void)settings, (void)err;
    return 0;
}

void project_settle_fork(const struct sandbox *source, json_t *settings)
{
    (void)source, (void)settings;
}

struct attachments project_attachments(const struct sandbox *sandbox, json_t *chosen)
{
    (void)sandbox, (void)chosen;
    return (struct attachments){ 0 };
}

void project_describe(const struct sandbox *sandbox, json_t *into)
{
    (void)sandbox, (void)into;
}

json_t *project_mount_points(const struct sandbox *sandbox)
{
    (void)sandbox;
    return json_array();
}

void project_started(struct call *call, json_t *result)
{
    (void)call, (void)result;
}
