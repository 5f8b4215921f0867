#include "proto/supervisor.h"

#include <sys/socket.h>

#include "lib/text.h"

enum need { NEEDS_SANDBOX = 1, NEEDS_LIMITS = 2, NEEDS_ID = 4, NEEDS_BASE = 8 };

static const unsigned needs_of[SUPERVISOR_OP_COUNT] = {
    [SUPERVISOR_CREATE] = NEEDS_SANDBOX | NEEDS_LIMITS,
    [SUPERVISOR_START] = NEEDS_SANDBOX | NEEDS_LIMITS,
    [SUPERVISOR_STOP] = NEEDS_SANDBOX,
    [SUPERVISOR_DESTROY] = NEEDS_SANDBOX,
    [SUPERVISOR_ADJUST] = NEEDS_SANDBOX | NEEDS_LIMITS,
    [SUPERVISOR_MEASURE] = NEEDS_SANDBOX,
    [SUPERVISOR_PAUSE] = NEEDS_SANDBOX,
    [SUPERVISOR_RESUME] = NEEDS_SANDBOX,
    [SUPERVISOR_SNAPSHOT] = NEEDS_SANDBOX | NEEDS_ID,
    [SUPERVISOR_RESTORE] = NEEDS_SANDBOX | NEEDS_ID | NEEDS_BASE,
    [SUPERVISOR_DIFF] = NEEDS_BASE,
    [SUPERVISOR_EXPORT] = NEEDS_ID,
    [SUPERVISOR_IMPORT] = NEEDS_ID,
    [SUPERVISOR_WEIGH] = NEEDS_ID,
    [SUPERVISOR_RELEASE] = NEEDS_ID,
    [SUPERVISOR_BACKUP] = NEEDS_ID,
    [SUPERVISOR_LAY] = NEEDS_SANDBOX | NEEDS_BASE,
    [SUPERVISOR_KEEP] = NEEDS_ID,
    [SUPERVISOR_UNPACK] = NEEDS_SANDBOX | NEEDS_BASE,
};

static bool id_valid(const char *id, const char *prefix)
{
    const char *digits = text_after(id, prefix);
    return digits && strlen(id) == SANDBOX_ID_SIZE - 1 &&
           digits[strspn(digits, "0123456789abcdef")] == '\0';
}

bool sandbox_id_valid(const char *id)
{
    return id_valid(id, SANDBOX_ID_PREFIX);
}

bool snapshot_id_valid(const char *id)
{
    return id_valid(id, SNAPSHOT_ID_PREFIX);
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

/* A worker has refused these already, and said why. */
static bool suits_gvisor(const struct supervisor_request *request)
{
    for (size_t i = 0; i < ATTACHMENT_SLOTS; i++) {
        if (request->attachments.slots[i].kind != ATTACH_NOTHING)
            return false;
    }
    return !(request->hardening.flags & HARDEN_NOEXEC);
}

#define IS_TERMINATED(text) ((text)[sizeof(text) - 1] == '\0')
/* One that is not needed may be empty. */
#define IS_NAME(text, valid, needed) (IS_TERMINATED(text) && ((text)[0] ? valid(text) : !(needed)))

int supervisor_request_check(const struct supervisor_request *request, struct error *err)
{
    if (!within(request->op, SUPERVISOR_CREATE, SUPERVISOR_OP_COUNT - 1))
        return error_set(err, EPROTO, "unknown request");

    const struct snapshot_request *snapshot = &request->snapshot;
    unsigned needs = needs_of[request->op];
    if (request->op == SUPERVISOR_DIFF && !snapshot->id[0])
        needs |= NEEDS_SANDBOX;

    if (!IS_NAME(request->sandbox, sandbox_id_valid, needs & NEEDS_SANDBOX))
        return error_set(err, EPROTO, "malformed sandbox id");
    if (!IS_NAME(request->tenant, tenant_id_valid, request->sandbox[0]))
        return error_set(err, EPROTO, "malformed tenant id");
    if (!IS_NAME(snapshot->id, snapshot_id_valid, needs & NEEDS_ID) ||
        !IS_NAME(snapshot->base, snapshot_id_valid, needs & NEEDS_BASE) ||
        !IS_NAME(snapshot->previous, snapshot_id_valid, false))
        return error_set(err, EPROTO, "malformed snapshot id");
    if (!IS_TERMINATED(request->hardening.protect) || !IS_TERMINATED(snapshot->scopes) ||
        snapshot->scopes[sizeof(snapshot->scopes) - 2] || !IS_TERMINATED(snapshot->left_out))
        return error_set(err, EPROTO, "malformed list of paths");
    if (!IS_NAME(request->image, text_is_name, request->op == SUPERVISOR_CREATE))
        return error_set(err, EPROTO, "malformed image name");
    if (request->runtime >= RUNTIME_COUNT)
        return error_set(err, EPROTO, "unknown runtime");
    if ((needs & NEEDS_LIMITS) && request->runtime == RUNTIME_GVISOR && !suits_gvisor(request))
        return error_set(err, EPROTO, "the gvisor runtime has no mounts, devices or noexec");
    if (snapshot->headroom > INT64_MAX || ((needs & NEEDS_LIMITS) && !limits_valid(request)))
        return error_set(err, EPROTO, "limits out of range");
    return attachments_check(&request->attachments, err);
}

int piece_send(int peer, const void *bytes, size_t size)
{
    uint32_t kind = MESSAGE_PIECE;
    struct iovec parts[] = { { &kind, sizeof(kind) }, { (void *)bytes, size } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
    return sendmsg(peer, &message, MSG_NOSIGNAL) < 0 ? -1 : 0;
}

ssize_t piece_receive(int peer, struct piece *piece)
{
    /* A peer that left ours unread shows as a reset first, and its last word follows. */
    ssize_t size = recv(peer, piece, sizeof(*piece), 0);
    if (size < 0 && errno == ECONNRESET)
        size = recv(peer, piece, sizeof(*piece), 0);
    if (size >= (ssize_t)sizeof(piece->kind))
        return size - (ssize_t)sizeof(piece->kind);
    errno = ECONNRESET;
    return -1;
}
