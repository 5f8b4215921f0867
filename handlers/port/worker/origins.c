#include "handlers/port/worker/origins.h"

int origin_link(const struct call *call, int port, const char *path, int64_t ttl, json_t *result,
                struct error *err)
{
    (void)call, (void)port, (void)path, (void)ttl, (void)result;
    return error_set(err, ENOTCONN, "previews are not served");
}
