#include "handlers/sandbox/worker/supervisor.h"

#include <math.h>

#include "fcgi/settings.h"
#include "handlers/project/worker/project.h"
#include "lib/io.h"
#include "lib/socket.h"

#define SUPERVISOR_SECONDS 150

static int ask_once(const struct supervisor_request *request, struct supervisor_reply *reply,
                    struct error *err)
{
    owned_fd int supervisor = socket_dial(SUPERVISOR_SOCKET, SOCK_SEQPACKET, err);
    if (supervisor < 0 || send(supervisor, request, sizeof(*request), MSG_NOSIGNAL) < 0 ||
        !wait_for(supervisor, POLLIN, deadline_in(SUPERVISOR_SECONDS)) ||
        recv(supervisor, reply, sizeof(*reply), 0) != sizeof(*reply))
        return error_set(err, EHOSTDOWN, "the supervisor did not answer; try again shortly");

    *err = reply->error;
    bool callers_business = err->code == ENOPKG || err->code == EUSERS || err->code == ENOSPC ||
                            (err->code == EBUSY && request->op == SUPERVISOR_ADJUST);
    if (err->code == 0 || callers_business)
        return -err->code;
    return error_internal(err, "the sandbox could not be set up");
}

static struct hardening hardening_of(const json_t *chosen)
{
    struct hardening hardening = {
        .flags = (json_get_flag(chosen, "readOnlyRoot") ? HARDEN_READ_ONLY_ROOT : 0) |
                 (json_get_flag(chosen, "noexec") ? HARDEN_NOEXEC : 0) |
                 (json_get_flag(chosen, "dropCapabilities") ? HARDEN_NO_CAPABILITIES : 0),
    };

    owned_buffer struct buffer lines = { 0 };
    size_t index;
    json_t *path;
    json_array_foreach (json_object_get(chosen, "protect"), index, path)
        buffer_printf(&lines, "%s\n", json_text(path));
    snprintf(hardening.protect, sizeof(hardening.protect), "%s", buffer_text(&lines));
    return hardening;
}

static uint32_t millicpus_of(const json_t *limits)
{
    return (uint32_t)lround(json_get_number(limits, "cpus") * 1000);
}

static int ask(enum supervisor_op op, const struct sandbox *sandbox, struct supervisor_reply *reply,
               struct error *err)
{
    json_auto_t *tenant = sandbox_tenant_settings(sandbox);
    const json_t *quota = json_object_get(tenant, "quota");
    json_auto_t *chosen = json_deep_copy(sandbox->settings);
    const struct attachments attachments = project_attachments(sandbox, chosen);
    struct supervisor_request request = {
        .op = op,
        .limits = {
            .memory = (uint64_t)json_get_integer(chosen, "memory"),
            .shm = (uint64_t)json_get_integer(chosen, "shmSize"),
            .disk = (uint64_t)json_get_integer(chosen, "disk"),
            .millicpus = millicpus_of(chosen),
            .pids = (uint32_t)json_get_integer(chosen, "pids"),
        },
        .tenant_limits = { (uint64_t)json_get_integer(quota, "memory"), millicpus_of(quota) },
        .hardening = hardening_of(chosen),
        .attachments = attachments,
    };
    snprintf(request.sandbox, sizeof(request.sandbox), "%s", sandbox->id);
    snprintf(request.tenant, sizeof(request.tenant), "%s", sandbox->tenant_id);
    snprintf(request.image, sizeof(request.image), "%s", json_get_text(chosen, "image"));

    /* Every request can be repeated, so a supervisor that dies under one costs only a retry. */
    int status = ask_once(&request, reply, err);
    return status == -EHOSTDOWN ? ask_once(&request, reply, err) : status;
}

int supervisor_ask(enum supervisor_op op, const struct sandbox *sandbox, struct error *err)
{
    return ask(op, sandbox, &(struct supervisor_reply){ 0 }, err);
}

int64_t supervisor_measure(const struct sandbox *sandbox, struct error *err)
{
    struct supervisor_reply reply = { 0 };
    return ask(SUPERVISOR_MEASURE, sandbox, &reply, err) ?: (int64_t)reply.disk;
}

struct cgroup_usage supervisor_usage(const struct sandbox *sandbox)
{
    owned_mem char *place = xformat("%s/%s", sandbox->tenant_id, sandbox->id);
    return cgroup_usage(&settings.cgroups, place);
}
