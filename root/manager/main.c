/* hutch-manager: starts the services, keeps them running, and stops them. See proto/manager.h. */
#include <sys/param.h>
#include <sys/prctl.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/seccomp.h"
#include "lib/text.h"
#include "root/manager/drain.h"
#include "root/manager/ports.h"
#include "root/manager/reload.h"
#include "root/manager/root.h"
#include "root/manager/services.h"
#include "root/manager/signals.h"
#include "root/manager/watches.h"

#define READY_SECONDS 60
#define READY_LOOK_MS 10

static struct watch tools, peers;

/* Returns what a signal has asked for meanwhile, or a negative errno. */
static int await_readiness(struct error *err)
{
    enum order order = ORDER_NONE;
    for (int64_t deadline = deadline_in(READY_SECONDS);
         order != ORDER_STOP && !ports_answer_ready();) {
        order = signals_wait(clock_ms() + READY_LOOK_MS) ?: order;
        const char *failed = services_failed();
        if (text_equal(failed, "redis"))
            return error_set(err, EIO, "Redis did not start; see %s/run/redis/redis.log",
                             manager_settings.state_dir);
        if (failed || clock_ms() > deadline)
            return error_set(err, EIO, "%s did not start; it has said why above",
                             failed ?: "the server");
        services_revive();
    }
    return (int)order;
}

static int check_expelled(struct error *err)
{
    if (!manager_settings.cluster || !root_tell((struct manager_request){ MANAGER_IS_EXPELLED }))
        return 0;
    return error_set(err, EEXIST,
                     "this node was removed from the cluster, or a copy of its state folder has "
                     "taken its place; `hutch node ls` on another shows which");
}

/* Returns when to call again. */
static int64_t follow_files(void)
{
    struct error err;
    watch_tools(&tools);
    int status = watch_peers(&peers, &err);
    if (status < 0)
        log_warn("%s", err.text);
    if (status > 0)
        reload_front(true);
    return MIN(tools.next_look, peers.next_look);
}

/* Fails only for a node that was expelled, whose sandboxes must end at once. */
static int serve(enum order order, struct error *err)
{
    while (order != ORDER_STOP) {
        if (order == ORDER_RELOAD && reload())
            tools = (struct watch){ 0 };
        if (check_expelled(err) < 0)
            return error_result(err);
        int64_t next_look = follow_files(), next_start = services_revive();
        order = signals_wait(MIN(next_look, next_start));
    }
    return 0;
}

static void finish(void)
{
    struct error err;
    root_tell((struct manager_request){ MANAGER_WITHDRAW });
    if (manager_settings.cluster &&
        root_ask((struct manager_request){ MANAGER_START, TASK_LEAVE }, &err) < 0)
        log_warn("%s", err.text);
    drain(manager_settings.drain_seconds);
}

static int run(struct error *err)
{
    bool again = root_load_settings();
    if (syscalls_confine_service(NETWORK_TOO, err) < 0 || services_start(again, err) < 0 ||
        watch_peers(&peers, err) < 0 || services_add(SERVICE_NGINX, err) < 0)
        return error_result(err);

    int order = again ? ORDER_NONE : await_readiness(err);
    if (order == ORDER_STOP)
        return 0;

    /* The earlier manager may have died in a reload. */
    const struct manager_request ready = { again ? MANAGER_RELOADED : MANAGER_ANNOUNCE };
    if (order < 0 || root_ask(ready, err) < 0 || serve((enum order)order, err) < 0)
        return error_result(err);
    finish();
    return 0;
}

int main(void)
{
    /* Other servers' managers have this id too. */
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, "hutch-manager");
    signals_init();

    struct error err;
    int status = run(&err);
    root_tell((struct manager_request){ MANAGER_WITHDRAW });
    services_stop();
    if (status < 0)
        write_all(MANAGER_EVENT_FD, err.text, strlen(err.text));
    _exit(status < 0 ? EXIT_FAILURE : EXIT_SUCCESS); /* a leak checker cannot trace this process */
}
