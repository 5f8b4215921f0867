#include "sandbox/supervisor/lifecycle.h"

#include <signal.h>

#include "lib/io.h"
#include "lib/socket.h"
#include "sandbox/guest/contract.h"
#include "sandbox/supervisor/layers.h"
#include "sandbox/supervisor/meter.h"

static char *socket_path(const char *sandbox)
{
    return xformat(GUESTS_DIR "/%s", sandbox);
}

static int kill_sandbox(const struct host *host, const char *sandbox, struct error *err)
{
    owned_mem char *path = socket_path(sandbox);
    unlink(path);
    meter_withdraw(sandbox);
    return cgroup_destroy(&host->cgroups, sandbox, err);
}

static int stop(const struct host *host, const char *sandbox, struct error *err)
{
    owned_mem char *path = socket_path(sandbox);
    unlink(path);

    /* The guest passes the signal on, and exits when all have ended or the grace is over. */
    int64_t deadline = deadline_in(GUEST_STOP_SECONDS);
    cgroup_signal(&host->cgroups, sandbox, "guest", SIGTERM);
    while (cgroup_signal(&host->cgroups, sandbox, "guest", 0) > 0 && clock_ms() < deadline)
        sleep_ms(2);
    return kill_sandbox(host, sandbox, err);
}

static int start(const struct host *host, struct launch launch, struct error *err)
{
    owned_mem char *path = socket_path(launch.sandbox);
    owned_fd int running = socket_dial(path, SOCK_STREAM, err);
    if (running >= 0 || running == -EAGAIN)
        return 0;
    if (kill_sandbox(host, launch.sandbox, err) < 0)
        return error_result(err);

    /* The socket takes its name last, so whoever finds it there finds a guest behind it. */
    owned_mem char *draft = xformat(GUESTS_DIR "/.%s", launch.sandbox);
    owned_fd int listener = socket_listen(draft, SOCK_STREAM, 0, BACKEND_GID, err);
    launch.listener = listener;

    int status = listener < 0 ? listener : launch_guest(host, &launch, err);
    if (status == 0)
        status = meter_enrol(launch.sandbox, launch.limits.disk, err);
    if (status == 0 && !launch.throwaway && rename(draft, path) < 0)
        status = error_errno(err, "publish the guest's socket");
    unlink(draft);

    struct error ignored;
    if (status < 0)
        kill_sandbox(host, launch.sandbox, &ignored);
    return status;
}

static int destroy(const struct host *host, const char *sandbox, struct error *err)
{
    return kill_sandbox(host, sandbox, err) < 0 ? error_result(err) : layers_discard(sandbox, err);
}

int lifecycle_apply(const struct host *host, const struct supervisor_request *request,
                    struct error *err)
{
    const char *sandbox = request->sandbox;
    const struct launch launch = { .sandbox = sandbox, .limits = request->limits };

    owned_fd int lock = layers_lock(sandbox, err);
    if (lock < 0)
        return lock;

    switch ((enum supervisor_op)request->op) {
    case SUPERVISOR_CREATE:
        if (layers_create(host->images, sandbox, request->image, err) < 0)
            return error_result(err);
        return start(host, launch, err);
    case SUPERVISOR_START:
        return start(host, launch, err);
    case SUPERVISOR_STOP:
        return stop(host, sandbox, err);
    case SUPERVISOR_DESTROY:
        return destroy(host, sandbox, err);
    }
    return error_set(err, EPROTO, "unknown request");
}

int lifecycle_probe(const struct host *host, struct error *err)
{
    const struct launch probe = {
        .sandbox = SANDBOX_ID_PREFIX "0000000000000000",
        .limits = { .memory = 64 * MIB, .shm = MIB, .millicpus = 1000, .pids = 16 },
        .throwaway = true,
    };

    /* A start that was cut short may have left the last probe behind. */
    if (destroy(host, probe.sandbox, err) < 0 ||
        layers_create(host->images, probe.sandbox, "default", err) < 0)
        return error_result(err);

    int status = start(host, probe, err);
    struct error ignored;
    destroy(host, probe.sandbox, &ignored);
    layers_empty_trash(probe.sandbox);
    return status;
}
