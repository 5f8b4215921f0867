#include <sys/socket.h>

#include "lib/io.h"
#include "lib/rlimit.h"
#include "proto/backup.h"
#include "proto/layout.h"
#include "root/fs/freezer.h"
#include "root/fs/storage.h"
#include "root/fs/storage_btrfs.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/snapshot/jobs.h"
#include "root/supervisor/snapshot/requests.h"
#include "root/supervisor/snapshot/retention.h"

struct session {
    const struct context *context;
    char *copy, *precopy; /* in the scratch folder */
    struct buffer holds;  /* descriptors */
};

static struct space_budget budget_of(const struct session *session)
{
    return (struct space_budget){ session->context->request->snapshot.headroom, UINT64_MAX };
}

static int freeze(const struct session *session, const struct backup_request *request,
                  struct freeze *frozen, struct error *err)
{
    owned_mem char *subtree = xformat("%s/%s", request->tenant, request->id);
    return freezer_hold(frozen, &session->context->host->cgroups, subtree, err);
}

/* A process comes to rest only between system calls. */
static int await_writes(const struct session *session, const struct backup_request *request,
                        struct error *err)
{
    owned_fd int lock = layers_lock(request->id, err);
    owned_freeze struct freeze frozen = { 0 };
    return lock < 0 ? lock : freeze(session, request, &frozen, err);
}

static int precopy(const struct session *session, const struct backup_request *request,
                   struct error *err)
{
    owned_mem char *sandbox_dir = sandbox_folder(request->id);
    if (storage_can_snapshot(sandbox_dir))
        return 0;

    struct stat made;
    owned_fd int layer = chain_make_folder(session->precopy, err);
    if (layer < 0 || await_writes(session, request, err) < 0)
        return error_result(err);
    if (fstat(layer, &made) < 0)
        return error_errno(err, "read the file system's clock");

    /* Whatever fails here only takes longer later. */
    struct precopy_job job = { budget_of(session), made.st_ctim };
    owned_jail_call struct jail_call call = jail_call_of("precopy", &job, sizeof(job));
    owned_fd int index = call.output = job_create_index(session->precopy, err);
    if (index < 0 || job_show_tree(&call, "from", sandbox_dir, err) < 0 ||
        job_show_tree(&call, "to", session->precopy, err) < 0 || jail_call_start(&call, err) < 0)
        return 0;

    struct pollfd watched[] = { { call.process, POLLIN }, { session->context->peer, POLLRDHUP } };
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    return 0;
}

/* Returns 1 if the tree was too deep. */
static int copy(const struct session *session, const struct backup_request *request,
                struct error *err)
{
    struct capture capture = { { budget_of(session), .may_cut = true }, session->precopy };
    owned_mem char *sandbox_dir = sandbox_folder(request->id);
    owned_fd int lock = layers_lock(request->id, err);
    owned_freeze struct freeze frozen = { 0 };
    if (lock < 0 || freeze(session, request, &frozen, err) < 0)
        return error_result(err);
    return job_copy_folder(sandbox_dir, session->copy, &capture, err) ?: capture.job.was_cut != 0;
}

static int discard(const struct session *session, struct error *err)
{
    if (storage_remove(session->copy) < 0 || storage_remove(session->precopy) < 0)
        return error_errno(err, "remove a sandbox's copy from the trash");
    return 0;
}

static int hold(struct session *session, const char *id, struct error *err)
{
    int layer = layer_hold(id, err);
    if (layer < 0)
        return layer;
    buffer_add(&session->holds, &layer, sizeof(layer));
    return 0;
}

static int carry_out(struct session *session, const struct backup_request *request,
                     struct error *err)
{
    if (backup_request_check(request, err) < 0)
        return error_result(err);
    switch (request->op) {
    case BACKUP_PRECOPY:
        return precopy(session, request, err);
    case BACKUP_COPY:
        return copy(session, request, err);
    case BACKUP_HOLD:
        return hold(session, request->id, err);
    default:
        return discard(session, err);
    }
}

int backup_serve(const struct context *context, struct error *err)
{
    open_files_raise();

    const char *id = context->request->snapshot.id;
    owned_mem char *copy_path = xformat(TRASH_DIR "/%s/" BACKUP_COPY_NAME, id);
    owned_mem char *precopy_path = xformat(TRASH_DIR "/%s/precopy", id);
    struct session session = { context, copy_path, precopy_path };

    struct supervisor_reply reply = { 0 };
    struct backup_request request;
    while (send(context->peer, &reply, sizeof(reply), MSG_NOSIGNAL) > 0 &&
           recv(context->peer, &request, sizeof(request), MSG_TRUNC) == sizeof(request)) {
        int status = carry_out(&session, &request, &reply.error);
        if (status >= 0)
            reply = (struct supervisor_reply){ .changed = (uint32_t)status };
    }

    for (size_t i = 0; i < session.holds.size / sizeof(int); i++)
        close(((int *)session.holds.data)[i]);
    buffer_free(&session.holds);
    return discard(&session, err) ?: layers_remove_draft(id, err);
}
