#include "root/manager/services.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "root/manager/root.h"

/* A service that keeps dying is started this often, and no more. */
#define RESTART_MS 500

struct process {
    TAILQ_ENTRY(process) link;
    enum service kind;
    unsigned number;
    char name[32];
    pid_t pid; /* 0 while it is not running */
    int64_t started;
    int deaths;
    int dismissed; /* by this signal, or 0 */
};

static TAILQ_HEAD(service_list, process) services = TAILQ_HEAD_INITIALIZER(services);

#define each_service(each)                                                                         \
    for (struct process *each = TAILQ_FIRST(&services), *following;                                \
         (each) && (following = TAILQ_NEXT(each, link), true); (each) = following)

static struct manager_request about(const struct process *service, enum manager_op op)
{
    return (struct manager_request){ op, service->kind, service->number, service->pid };
}

static int launch(struct process *service, struct error *err)
{
    service->started = clock_ms();
    pid_t pid = (pid_t)root_ask(about(service, MANAGER_START), err);
    snprintf(service->name, sizeof(service->name), "%.31s", root_reply_text());
    service->pid = MAX(pid, 0);
    return MIN(pid, 0);
}

static void forget(struct process *service)
{
    TAILQ_REMOVE(&services, service, link);
    free(service);
}

int services_add(enum service kind, struct error *err)
{
    int status = 0;
    for (unsigned i = 0; i < (kind == SERVICE_WORKER ? manager_settings.workers : 1); i++) {
        struct process *service = xzalloc(sizeof(*service));
        *service = (struct process){ .kind = kind, .number = i };
        TAILQ_INSERT_TAIL(&services, service, link);
        status = launch(service, err) ?: status;
    }
    return status;
}

int services_start(bool again, struct error *err)
{
    bool external = manager_settings.external_redis, postgres = manager_settings.postgres;
    const struct {
        enum service kind;
        bool wanted;
    } order[] = {
        { SERVICE_REDIS, !external },
        { TASK_CHECK_REDIS_FORWARDER, external },
        { SERVICE_REDIS_FORWARDER, external },
        { TASK_CHECK_REDIS_LOGIN, external },
        { TASK_CHECK_POSTGRES_FORWARDER, postgres },
        { SERVICE_POSTGRES_FORWARDER, postgres },
        { TASK_PROBE, true },
        { SERVICE_SUPERVISOR, true },
        { SERVICE_METER, true },
        { SERVICE_WATCHDOG, true },
        { TASK_PREPARE, true },
        { SERVICE_BACKGROUND, true },
        { SERVICE_RELAY, true },
        { SERVICE_WORKER, true },
    };

    /* So that a missing program shows at once, and each service finds the others' sockets. */
    int64_t status = root_ask((struct manager_request){ MANAGER_OPEN, SERVICE_NGINX }, err);
    for (size_t i = 0; i < COUNT_OF(order) && status == 0; i++) {
        if (order[i].wanted)
            status = root_ask((struct manager_request){ MANAGER_OPEN, order[i].kind }, err);
    }

    for (size_t i = 0; i < COUNT_OF(order) && status == 0; i++) {
        if (order[i].wanted && order[i].kind < TASK_FIRST)
            status = services_add(order[i].kind, err);
        else if (order[i].wanted && !again)
            status = root_ask((struct manager_request){ MANAGER_START, order[i].kind }, err);
    }
    return (int)status;
}

static void report_end(const struct process *service, int status)
{
    /* One that is dismissed may end by the signal that we sent. */
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (service->dismissed && (status == 0 || signal == service->dismissed))
        return;

    if (signal)
        log_warn("%s was killed by signal %d", service->name, signal);
    else if (status != 0)
        log_warn("%s exited with status %d", service->name, WEXITSTATUS(status));
    else
        log_info("%s has stopped, and starts again", service->name);
}

/* It will not load a file that a power cut has garbled, and all that it holds may be lost. */
static void empty_redis(void)
{
    struct error err;
    log_warn("Redis gave up, and run/redis/redis.log says why; it starts again with no sessions, "
             "job records or events");
    if (root_ask((struct manager_request){ MANAGER_EMPTY_REDIS }, &err) < 0)
        log_error("%s", err.text);
}

void services_ended(pid_t pid, int status)
{
    each_service(service)
    {
        if (service->pid != pid)
            continue;
        if (service->kind == SERVICE_REDIS && WIFEXITED(status) && WEXITSTATUS(status) != 0 &&
            WEXITSTATUS(status) != PROCESS_NOT_RUN)
            empty_redis();
        else
            report_end(service, status);
        service->pid = 0;
        service->deaths++;
        if (service->dismissed)
            forget(service);
    }
}

const char *services_failed(void)
{
    each_service(service)
    {
        /* Its second chance is with an empty folder. */
        if (service->deaths > (service->kind == SERVICE_REDIS))
            return service->name;
    }
    return NULL;
}

int64_t services_revive(void)
{
    int64_t next = NO_DEADLINE;

    each_service(service)
    {
        struct error err;
        if (service->pid == 0 && clock_ms() >= service->started + RESTART_MS &&
            launch(service, &err) < 0)
            log_error("%s", err.text);
        if (service->pid == 0)
            next = MIN(next, service->started + RESTART_MS);
    }
    return next;
}

struct pids services_pids(enum service kind)
{
    struct pids pids = { 0 };
    each_service(service)
    {
        if (service->kind == kind && service->pid != 0)
            pids_add(&pids, service->pid);
    }
    return pids;
}

void services_dismiss(enum service kind, int signal)
{
    each_service(service)
    {
        if (service->kind != kind)
            continue;
        root_tell(about(service, MANAGER_DISMISS));
        service->dismissed = signal;
        if (service->pid)
            root_tell((struct manager_request){ MANAGER_SIGNAL, .number = (uint32_t)signal,
                                                .pid = service->pid });
        else
            forget(service);
    }
}

void services_restart(enum service kind)
{
    each_service(service)
    {
        if (service->kind != kind || service->pid == 0)
            continue;
        root_tell(about(service, MANAGER_STOP));
        service->pid = 0;

        struct error err;
        if (launch(service, &err) < 0)
            log_error("%s", err.text);
    }
}

void services_stop(void)
{
    while (!TAILQ_EMPTY(&services)) {
        struct process *service = TAILQ_LAST(&services, service_list);
        root_tell(about(service, MANAGER_DISMISS));
        if (service->pid)
            root_tell(about(service, MANAGER_STOP));
        forget(service);
    }
}
