#include "sandbox/supervisor/lifecycle.h"

#include <signal.h>

#include "lib/io.h"
#include "lib/socket.h"
#include "sandbox/guest/contract.h"
#include "sandbox/supervisor/layers.h"
#include "sandbox/supervisor/meter.h"
#include "sandbox/supervisor/quota.h"
#include "sandbox/supervisor/usage.h"

static char *socket_path(const char *sandbox)
{
    return xformat(GUESTS_DIR "/%s", sandbox);
}

static int kill_sandbox(const struct host *host, const struct launch *launch, struct error *err)
{
    owned_mem char *path = socket_path(launch->request->sandbox);
    unlink(path);
    meter_withdraw(launch->request->sandbox);
    return cgroup_destroy(&host->cgroups, launch->place, err);
}

static int stop(const struct host *host, const struct launch *launch, struct error *err)
{
    owned_mem char *path = socket_path(launch->request->sandbox);
    unlink(path);

    /* The guest passes the signal on, and exits when all have ended or the grace is over. */
    int64_t deadline = deadline_in(GUEST_STOP_SECONDS);
    cgroup_signal(&host->cgroups, launch->place, "guest", SIGTERM);
    while (cgroup_signal(&host->cgroups, launch->place, "guest", 0) > 0 && clock_ms() < deadline)
        sleep_ms(2);
    return kill_sandbox(host, launch, err);
}

static int limit_tenant(const struct host *host, const struct supervisor_request *request,
                        struct error *err)
{
    return cgroup_limit_tenant(&host->cgroups, request->tenant, &request->tenant_limits, err);
}

static int start(const struct host *host, struct launch launch, struct error *err)
{
    const struct supervisor_request *request = launch.request;
    owned_mem char *path = socket_path(request->sandbox);
    owned_fd int running = socket_dial(path, SOCK_STREAM, err);
    if (running >= 0 || running == -EAGAIN)
        return 0;
    if (kill_sandbox(host, &launch, err) < 0 || limit_tenant(host, request, err) < 0 ||
        quota_allow_start(quota_project(SANDBOXES_DIR, request->sandbox), err) < 0)
        return error_result(err);

    /* The socket takes its name last, so whoever finds it there finds a guest behind it. */
    owned_mem char *draft = xformat(GUESTS_DIR "/.%s", request->sandbox);
    owned_fd int listener = socket_listen(draft, SOCK_STREAM, 0, BACKEND_GID, err);
    launch.listener = listener;

    int status = listener < 0 ? listener : launch_guest(host, &launch, err);
    if (status == 0)
        status = meter_enrol(request, err);
    if (status == 0 && !launch.throwaway && rename(draft, path) < 0)
        status = error_errno(err, "publish the guest's socket");
    unlink(draft);

    struct error ignored;
    if (status < 0)
        kill_sandbox(host, &launch, &ignored);
    return status;
}

static int adjust(const struct host *host, const struct launch *launch, struct error *err)
{
    if (limit_tenant(host, launch->request, err) < 0 ||
        cgroup_adjust(&host->cgroups, launch->place, &launch->request->limits, err) < 0)
        return error_result(err);
    return meter_enrol(launch->request, err);
}

static int destroy(const struct host *host, const struct launch *launch, struct error *err)
{
    return kill_sandbox(host, launch, err) < 0 ? error_result(err)
                                               : layers_discard(launch->request->sandbox, err);
}

int lifecycle_apply(const struct host *host, const struct supervisor_request *request,
                    struct supervisor_reply *reply)
{
    struct error *err = &reply->error;
    owned_mem char *place = xformat("%s/%s", request->tenant, request->sandbox);
    const struct launch launch = { request, place };

    owned_fd int lock = layers_lock(request->sandbox, err);
    if (lock < 0)
        return lock;

    switch ((enum supervisor_op)request->op) {
    case SUPERVISOR_CREATE:
        if (layers_create(host->images, request->sandbox, request->image, err) < 0)
            return error_result(err);
        return start(host, launch, err);
    case SUPERVISOR_START:
        return start(host, launch, err);
    case SUPERVISOR_STOP:
        return stop(host, &launch, err);
    case SUPERVISOR_DESTROY:
        return destroy(host, &launch, err);
    case SUPERVISOR_ADJUST:
        return adjust(host, &launch, err);
    case SUPERVISOR_MEASURE:
        reply->disk = usage_measure(&host->cgroups, place).bytes;
        return 0;
    }
    return error_set(err, EPROTO, "unknown request");
}

int lifecycle_probe(const struct host *host, struct error *err)
{
    const struct supervisor_request request = {
        .sandbox = SANDBOX_ID_PREFIX "0000000000000000",
        .tenant = TENANT_ID_PREFIX "probe",
        .limits = { .memory = 64 * MIB,
                    .shm = MIB,
                    .disk = SANDBOX_DISK_MIN,
                    .millicpus = 1000,
                    .pids = 16 },
    };
    owned_mem char *place = xformat("%s/%s", request.tenant, request.sandbox);
    const struct launch probe = { &request, place, .throwaway = true };

    /* A start that was cut short may have left the last probe behind. */
    if (destroy(host, &probe, err) < 0 ||
        layers_create(host->images, request.sandbox, "default", err) < 0)
        return error_result(err);

    int status = start(host, probe, err);
    struct error ignored;
    destroy(host, &probe, &ignored);
    layers_empty_trash(request.sandbox);
    return status;
}
