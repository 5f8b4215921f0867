#include "sandbox/supervisor/protocol.h"

#include "lib/text.h"

bool sandbox_id_valid(const char *id)
{
    const char *digits = text_after(id, SANDBOX_ID_PREFIX);
    return digits && strlen(id) == SANDBOX_ID_SIZE - 1 &&
           digits[strspn(digits, "0123456789abcdef")] == '\0';
}

bool tenant_id_valid(const char *id)
{
    return text_after(id, TENANT_ID_PREFIX) && text_is_name(id) && strlen(id) < SANDBOX_ID_SIZE;
}

static bool within(uint64_t value, uint64_t least, uint64_t most)
{
    return value >= least && value <= most;
}

static bool limits_valid(const struct supervisor_request *request)
{
    const struct sandbox_limits *limits = &request->limits;
    return request->tenant_limits.memory <= TENANT_BYTES_MAX &&
           request->tenant_limits.millicpus <= TENANT_CPUS_MAX * 1000UL &&
           within(limits->millicpus, SANDBOX_CPUS_MIN * 1000, SANDBOX_CPUS_MAX * 1000UL) &&
           within(limits->memory, SANDBOX_MEMORY_MIN, SANDBOX_MEMORY_MAX) &&
           within(limits->shm, SANDBOX_SHM_MIN, limits->memory - 1) &&
           within(limits->disk, SANDBOX_DISK_MIN, SANDBOX_DISK_MAX) &&
           within(limits->pids, SANDBOX_PIDS_MIN, SANDBOX_PIDS_MAX);
}

int supervisor_request_check(const struct supervisor_request *request, struct error *err)
{
    if (!within(request->op, SUPERVISOR_CREATE, SUPERVISOR_MEASURE))
        return error_set(err, EPROTO, "unknown request");
    if (request->sandbox[sizeof(request->sandbox) - 1] || !sandbox_id_valid(request->sandbox))
        return error_set(err, EPROTO, "malformed sandbox id");
    if (request->tenant[sizeof(request->tenant) - 1] || !tenant_id_valid(request->tenant))
        return error_set(err, EPROTO, "malformed tenant id");
    if (request->hardening.protect[sizeof(request->hardening.protect) - 1])
        return error_set(err, EPROTO, "malformed list of paths");
    if (request->image[sizeof(request->image) - 1])
        return error_set(err, EPROTO, "malformed image name");
    if (request->op == SUPERVISOR_CREATE && !text_is_name(request->image))
        return error_set(err, EPROTO, "malformed image name");

    bool has_limits = request->op == SUPERVISOR_CREATE || request->op == SUPERVISOR_START ||
                      request->op == SUPERVISOR_ADJUST;
    if (has_limits && !limits_valid(request))
        return error_set(err, EPROTO, "limits out of range");
    return attachments_check(&request->attachments, err);
}
