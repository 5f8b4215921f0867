#include "root/manager/reload.h"

#include <signal.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/services.h"
#include "root/manager/ports.h"
#include "root/manager/root.h"
#include "root/manager/services.h"

#define HANDOVER_SECONDS 10
/* For a client that has had an answer to send its next request. */
#define TURNAROUND_MS 1000

static void await_handover(const struct pids *old, enum service kind, const char *title)
{
    int64_t deadline = deadline_in(HANDOVER_SECONDS);
    for (size_t i = 0; i < old->count; i++) {
        const struct manager_request listens = { MANAGER_LISTENS, kind, .pid = old->items[i] };
        while (root_tell(listens) > 0 && clock_ms() < deadline)
            sleep_ms(1);
    }
    if (clock_ms() >= deadline)
        log_error("%s still takes requests with the old settings", title);
}

static void retire_workers(void)
{
    owned_pids struct pids old = services_pids(SERVICE_WORKER);
    services_dismiss(SERVICE_WORKER, RETIRE_SIGNAL);
    await_handover(&old, SERVICE_WORKER, "a worker");
}

static void reload_nginx(void)
{
    owned_pids struct pids master = services_pids(SERVICE_NGINX);
    if (master.count == 0)
        return;

    root_tell((struct manager_request){ MANAGER_CHILDREN, .pid = *master.items });
    owned_mem char *children = xstrdup(root_reply_text());
    owned_pids struct pids old = { 0 };
    int64_t pid;
    for (char *rest = children; rest && parse_count(strsep(&rest, " "), &pid);)
        pids_add(&old, (pid_t)pid);

    root_tell((struct manager_request){ MANAGER_SIGNAL, .number = SIGHUP, .pid = *master.items });
    await_handover(&old, SERVICE_NGINX, "nginx");
}

/*
 * nginx closes its idle connections when it reloads, and a request that is just being sent on one
 * is lost. So for a moment no worker accepts or answers. Each busy client then has a request
 * waiting, whose answer will say "Connection: close".
 */
static void reload_nginx_at_a_standstill(void)
{
    root_tell((struct manager_request){ MANAGER_HOLD, .number = true });
    retire_workers();
    if (ports_connections().open > 0)
        sleep_ms(TURNAROUND_MS);
    reload_nginx();
    root_tell((struct manager_request){ MANAGER_HOLD, .number = false });
}

void reload_front(bool nginx_too)
{
    if (nginx_too)
        reload_nginx_at_a_standstill();
    else
        retire_workers();

    struct error err;
    if (services_add(SERVICE_WORKER, &err) < 0)
        log_error("%s", err.text);
}

static void restart_those_affected(void)
{
    reload_front(manager_settings.nginx_changed);
    if (manager_settings.background_changed)
        services_restart(SERVICE_BACKGROUND);
    if (manager_settings.meter_changed) {
        services_restart(SERVICE_METER);
        services_restart(SERVICE_WATCHDOG);
    }
    if (manager_settings.relay_changed) {
        log_warn("the relay restarts for its new settings, which closes WebSockets and tunnels");
        services_restart(SERVICE_RELAY);
    }
}

bool reload(void)
{
    struct error err;
    int64_t result = root_ask((struct manager_request){ MANAGER_RELOAD }, &err);
    if (result >= 0) {
        root_load_settings();
        restart_those_affected();
    }

    if (result < 0)
        log_error("not reloaded, so nothing has changed: %s", err.text);
    else if (result > 0)
        log_error("reloaded only in part: %s", err.text);
    else
        log_info("reloaded");
    root_tell((struct manager_request){ MANAGER_RELOADED });
    return result >= 0;
}
