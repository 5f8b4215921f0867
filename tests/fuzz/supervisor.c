/* A request to the supervisor, as a valid one with changes. */
#include <sys/param.h>

#include "sandbox/supervisor/protocol.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    struct supervisor_request request = {
        .op = SUPERVISOR_CREATE,
        .sandbox = "sb_0123456789abcdef",
        .tenant = "tn_first",
        .image = "default",
        .snapshot = { "sn_0123456789abcdef", "sn_123456789abcdef0" },
        .limits = { GIB, MIB, GIB, 1000, 100 },
    };
    char bytes[sizeof(request)];
    memcpy(bytes, &request, sizeof(bytes));
    for (size_t i = 0; i < MIN(size, sizeof(bytes)); i++)
        bytes[i] ^= text[i];
    memcpy(&request, bytes, sizeof(bytes));

    struct error err;
    if (supervisor_request_check(&request, &err) < 0)
        return;
    assert(!strpbrk(request.sandbox, "/."));
    assert(!strchr(request.tenant, '/') && request.tenant[0] != '.');
    assert(!strchr(request.image, '/') && request.image[0] != '.');
    assert(!strpbrk(request.snapshot.id, "/.") && !strpbrk(request.snapshot.base, "/.") &&
           !strpbrk(request.snapshot.previous, "/."));
}
