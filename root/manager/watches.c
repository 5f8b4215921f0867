#include "root/manager/watches.h"

#include "lib/clock.h"
#include "lib/log.h"
#include "root/manager/root.h"

#define LOOK_MS 1000
/* A reload holds answers for a second, and nodes often come many at a time. */
#define PEERS_PAUSE_MS 5000

static bool has_changed(struct watch *watch, bool wanted, enum manager_op look)
{
    if (!wanted)
        watch->next_look = NO_DEADLINE;
    if (clock_ms() < watch->next_look)
        return false;
    watch->next_look = clock_ms() + LOOK_MS;

    int64_t earlier = watch->fingerprint;
    watch->fingerprint = root_tell((struct manager_request){ look });
    return watch->fingerprint != earlier;
}

void watch_tools(struct watch *watch)
{
    struct error err;
    if (has_changed(watch, manager_settings.custom_tools, MANAGER_LOOK_AT_TOOLS) &&
        root_ask((struct manager_request){ MANAGER_LOAD_TOOLS }, &err) < 0)
        log_error("the custom tools stay as they were: %s", err.text);
}

int watch_peers(struct watch *watch, struct error *err)
{
    bool is_first = watch->next_look == 0;
    if (!has_changed(watch, manager_settings.cluster, MANAGER_LOOK_AT_PEERS))
        return 0;

    int result = (int)root_ask((struct manager_request){ MANAGER_LOAD_PEERS }, err);
    if (result < 0)
        watch->fingerprint = 0;
    if (result > 0 && !is_first)
        watch->next_look = clock_ms() + PEERS_PAUSE_MS;
    return result;
}
