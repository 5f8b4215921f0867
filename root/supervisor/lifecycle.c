#include "root/supervisor/lifecycle.h"

#include <signal.h>

#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/socket.h"
#include "proto/draft_name.h"
#include "proto/guest.h"
#include "root/fs/freezer.h"
#include "root/fs/ids.h"
#include "root/fs/quota.h"
#include "root/fs/usage.h"
#include "root/supervisor/kernel_kills.h"
#include "root/supervisor/launch.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/registry.h"

static char *socket_path(const struct context *context)
{
    return xformat(GUESTS_DIR "/%s", context->request->sandbox);
}

static int kill_processes(const struct context *context, struct error *err)
{
    owned_mem char *path = socket_path(context);
    unlink(path);
    registry_remove(context->request->sandbox);
    kernel_kills_report(&context->host->cgroups, context->subtree);
    if (cgroup_destroy(&context->host->cgroups, context->subtree, err) < 0)
        return error_result(err);

    owned_mem char *group =
        cgroup_path(&context->host->cgroups, CONTROLLER_MEMORY, context->subtree, "");
    ids_release(group);
    return 0;
}

int lifecycle_stop(const struct context *context, struct error *err)
{
    const struct cgroups *cgroups = &context->host->cgroups;
    owned_mem char *path = socket_path(context);
    unlink(path);

    /*
     * The guest passes the signal on, and exits when all have ended or the grace is over. One that
     * has only just started misses it, so it is repeated.
     */
    int64_t deadline = deadline_in(GUEST_STOP_SECONDS);
    cgroup_thaw_all(cgroups, context->subtree);
    while (cgroup_signal(cgroups, context->subtree, "guest", SIGTERM) > 0 && clock_ms() < deadline)
        sleep_ms(2);
    return kill_processes(context, err);
}

/* Only the names of the notes are read. A false one gains its sandbox the grace of a stop. */
static bool has_draft_on_host(const struct context *context)
{
    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    owned_mem char *path = xformat("%s/upper" DRAFT_NOTES_DIR, sandbox_dir);
    owned_fd int notes = pathname_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    owned_dir DIR *dir = dir_open(notes, ".");

    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (draft_name_has_prefix(entry->d_name, NOTE_OF_HOST_DRAFT))
            return true;
    }
    return false;
}

int lifecycle_kill(const struct context *context, struct error *err)
{
    return (has_draft_on_host(context) ? lifecycle_stop : kill_processes)(context, err);
}

static int limit_tenant(const struct context *context, struct error *err)
{
    const struct supervisor_request *request = context->request;
    return cgroup_limit_tenant(&context->host->cgroups, request->tenant, &request->tenant_limits,
                               err);
}

enum start_kind { START_AGAIN, START_NEW, START_THROWAWAY };

static int start(const struct context *context, enum start_kind kind, struct error *err)
{
    const bool throwaway = kind == START_THROWAWAY;
    const struct supervisor_request *request = context->request;
    owned_mem char *path = socket_path(context);
    owned_fd int running = socket_dial(path, SOCK_STREAM, err);
    if (running >= 0 || running == -EAGAIN)
        return 0;
    owned_mem char *folder = sandbox_folder(request->sandbox);
    if ((kind == START_AGAIN && kill_processes(context, err) < 0) ||
        limit_tenant(context, err) < 0 || quota_allow_start(folder, err) < 0)
        return error_result(err);

    /* The socket takes its name last, so whoever finds it there finds a guest behind it. */
    owned_mem char *draft = xformat(GUESTS_DIR "/.%s", request->sandbox);
    owned_fd int listener = socket_listen(draft, SOCK_STREAM, 0, BACKEND_GID, err);

    int status = listener < 0 ? listener : launch_guest(context, listener, throwaway, err);
    if (status == 0)
        status = registry_add(request, kind == START_NEW, err);
    if (status == 0 && !throwaway && rename(draft, path) < 0)
        status = error_errno(err, "publish the guest's socket");
    unlink(draft);

    if (status < 0)
        kill_processes(context, &(struct error){ 0 });
    return status;
}

int lifecycle_start(const struct context *context, struct error *err)
{
    return start(context, START_AGAIN, err);
}

int lifecycle_create(const struct context *context, struct error *err)
{
    owned_mem char *folder = sandbox_folder(context->request->sandbox);
    enum start_kind kind = access(folder, F_OK) < 0 ? START_NEW : START_AGAIN;
    return layers_create(context->host->images, context->request, err) ?: start(context, kind, err);
}

int lifecycle_lay(const struct context *context, struct error *err)
{
    return layers_create(context->host->images, context->request, err)
               ?: layers_sync(context->request->sandbox, err);
}

int lifecycle_unpack(const struct context *context, struct error *err)
{
    const struct supervisor_request *request = context->request;
    return layers_unpack(request->sandbox, request->snapshot.base, err);
}

int lifecycle_adjust(const struct context *context, struct error *err)
{
    const struct supervisor_request *request = context->request;
    const struct sandbox_limits limits = launch_host_limits(request);
    if (limit_tenant(context, err) < 0 ||
        cgroup_adjust(&context->host->cgroups, context->subtree, &limits, err) < 0)
        return error_result(err);
    return registry_add(request, false, err);
}

int lifecycle_destroy(const struct context *context, struct error *err)
{
    owned_mem char *sandbox_dir = sandbox_folder(context->request->sandbox);
    if (lifecycle_kill(context, err) < 0 || layers_discard(sandbox_dir, err) < 0)
        return error_result(err);

    /* The row goes next. A folder that a power cut brought back without it would stay for good. */
    return sync_folder(SANDBOXES_DIR) < 0 ? error_errno(err, "write the deletion to disk") : 0;
}

int lifecycle_measure(const struct context *context, struct error *err)
{
    (void)err;
    owned_mem char *folder = sandbox_folder(context->request->sandbox);
    context->reply->disk = usage_measure(&context->host->cgroups, context->subtree, folder).bytes;
    return 0;
}

int lifecycle_pause(const struct context *context, struct error *err)
{
    return freezer_pause(&context->host->cgroups, context->subtree, err);
}

int lifecycle_resume(const struct context *context, struct error *err)
{
    (void)err;
    freezer_resume(&context->host->cgroups, context->subtree);
    return 0;
}

int lifecycle_probe(const struct host *host, struct error *err)
{
    const struct supervisor_request request = {
        .sandbox = SANDBOX_ID_PREFIX "0000000000000000",
        .tenant = TENANT_ID_PREFIX "probe",
        .image = "default",
        .limits = { .memory = 64 * MIB,
                    .shm = MIB,
                    .disk = SANDBOX_DISK_MIN,
                    .millicpus = 1000,
                    .pids = 16 },
    };
    owned_mem char *subtree = xformat("%s/%s", request.tenant, request.sandbox);
    const struct context probe = { host, &request, subtree };

    /* A start that was cut short may have left the last probe behind. */
    if (lifecycle_destroy(&probe, err) < 0 || layers_create(host->images, &request, err) < 0)
        return error_result(err);

    int status = start(&probe, START_THROWAWAY, err);
    lifecycle_destroy(&probe, &(struct error){ 0 });
    return status;
}
