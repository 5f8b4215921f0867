#include <signal.h>
#include <sys/param.h>

#include "lib/io.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/snapshot/requests.h"
#include "root/supervisor/snapshot/retention.h"
#include "root/supervisor/snapshot/save.h"

int snapshot_send(const struct context *context, struct error *err)
{
    struct export_job job = { 0 };
    owned_jail_call struct jail_call call = jail_call_of("export", &job, sizeof(job));
    call.program = JAIL_ARCHIVE_PROGRAM;
    owned_mem char *layer = layer_folder(context->request->snapshot.id);
    owned_fd int hold = layer_hold(context->request->snapshot.id, err);
    if (hold < 0 || job_show_chain(&call, "after", context->host->images, layer, err) < 0)
        return error_result(err);

    owned_mem char *build = chain_read_link(layer, "image");
    snprintf(job.build, sizeof(job.build), "%s", build ?: "");
    return job_run_on_stream(&call, context->peer, err);
}

/* A job that stops taking the bytes has an error that says why. */
static int feed(struct jail_call *call, int peer, struct error *err)
{
    owned_fd int archive = jail_call_start_piped(call, &call->input, err);
    if (archive < 0)
        return archive;

    static struct piece piece;
    for (ssize_t size; (size = piece_receive(peer, &piece)) != 0;) {
        if (size < 0)
            return error_set(err, ECANCELED, "the import was given up");
        if (write_all(archive, piece.bytes, (size_t)size) < 0)
            break;
    }
    drop_fd(&archive);
    return jail_call_wait(call, err);
}

/* `known_builds` of a struct import_job, with its NUL. */
static void add_known_builds(struct buffer *into, const char *images)
{
    owned_mem char *folder = xformat("%s/" IMAGE_BUILDS, images);
    owned_dir DIR *dir = dir_open(AT_FDCWD, folder);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        buffer_printf(into, "/%s", entry->d_name);
    buffer_add(into, "/", sizeof("/"));
}

static int unpack(const struct context *context, struct save *save, struct error *err)
{
    const struct supervisor_request *request = context->request;
    const char *images = context->host->images;
    owned_mem char *chosen = NULL;
    if (request->image[0] && layers_find_build(images, request->image, &chosen, err) < 0)
        return error_result(err);

    const struct import_job head = { save->capture.job.budget,
                                     MIN(request->limits.disk, SANDBOX_DISK_MAX) };
    owned_buffer struct buffer data = { 0 };
    buffer_add(&data, &head, sizeof(head));
    add_known_builds(&data, images);
    struct import_job *job = (struct import_job *)data.data;
    snprintf(job->build, sizeof(job->build), "%s", chosen ?: "");

    owned_jail_call struct jail_call call = jail_call_of("import", job, data.size);
    call.program = JAIL_ARCHIVE_PROGRAM;
    owned_fd int draft = save_prepare(save, err) ?: chain_make_folder(save->draft, err);
    if (draft < 0 || job_show_tree(&call, "to", save->draft, err) < 0 ||
        feed(&call, context->peer, err) < 0)
        return error_result(err);

    /* The job has read the archive, so its answer is as little trusted. */
    job->build[sizeof(job->build) - 1] = '\0';
    if (!chosen && !build_id_valid(job->build))
        return error_set(err, EIO, "the import named no image");
    save->images_hold = images_hold(images);
    return symlinkat(chosen ?: job->build, draft, "image") < 0
               ? error_errno(err, "name the layer's image")
               : 0;
}

static int share_with_previous(const struct save *save, struct error *err)
{
    owned_jail_call struct jail_call call = jail_call_of("share", NULL, 0);
    if (job_show_tree(&call, "before", save->capture.previous, err) < 0 ||
        job_show_tree(&call, "after", save->draft, err) < 0)
        return error_result(err);
    return jail_call_run(&call, err);
}

int snapshot_receive(const struct context *context, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    owned_save struct save save = save_begin(context);
    save.flattens = true;
    if (unpack(context, &save, err) < 0 ||
        (save.capture.previous && share_with_previous(&save, err) < 0) ||
        save_finish(&save, err) < 0 || save_publish(&save, err) < 0)
        return error_result(err);
    return save_weigh(&save, err);
}
