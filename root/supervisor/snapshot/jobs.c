#include "root/supervisor/snapshot/jobs.h"

#include "lib/io.h"
#include "lib/log.h"
#include "proto/layout.h"
#include "proto/space.h"
#include "root/fs/storage_btrfs.h"
#include "root/supervisor/trash.h"

#define INDEX_FILE "origins"

int job_show_tree(struct jail_call *call, const char *name, const char *folder, struct error *err)
{
    owned_mem char *tree = xformat("%s/upper", folder);
    return jail_show(call, name, AT_FDCWD, tree, err);
}

int job_show_chain(struct jail_call *call, const char *side, const char *images, const char *folder,
                   struct error *err)
{
    owned_chain struct chain chain = { 0 };
    owned_mem char *image = xformat("%s-image", side);
    int status = chain_load(images, folder, &chain, err);
    for (int i = 0; i < chain.count && status == 0; i++)
        status = job_show_tree(call, side, chain.folders[i], err);
    return status ?: jail_show(call, image, AT_FDCWD, chain.image, err);
}

int job_create_index(const char *folder, struct error *err)
{
    owned_mem char *path = xformat("%s/" INDEX_FILE, folder);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? error_errno(err, "write the list of a layer's files") : fd;
}

int job_open_index(const char *folder)
{
    owned_mem char *path = folder ? xformat("%s/" INDEX_FILE, folder) : NULL;
    return path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

int job_run_on_stream(struct jail_call *call, int peer, struct error *err)
{
    owned_fd int output = jail_call_start_piped(call, &call->output, err);
    if (output < 0)
        return output;

    static char bytes[PIECE_LIMIT];
    for (ssize_t size; (size = read_full(output, bytes, sizeof(bytes))) > 0;) {
        if (piece_send(peer, bytes, (size_t)size) < 0)
            return error_set(err, ECANCELED, "the worker has given up");
    }
    return jail_call_wait(call, err);
}

int job_capture(const char *from, const char *to, struct capture *capture, struct error *err)
{
    struct capture_job *job = &capture->job;
    owned_jail_call struct jail_call call =
        jail_call_of(capture->takes_files ? "take" : "capture", job, sizeof(*job));
    for (size_t i = 0; i < capture->binds.count; i++) {
        const struct bind *bind = &capture->binds.list[i];
        snprintf(job->mounts[i].path, sizeof(job->mounts[i].path), "%s", bind->path);
        job->mounts[i].is_copied = bind->kind == ATTACH_FOLDER;
        if (jail_show(&call, "mount", bind->tree, ".", err) < 0)
            return error_result(err);
    }

    owned_fd int earlier_index = call.input = job_open_index(capture->previous);
    owned_fd int index = call.output = job->writes_index ? job_create_index(to, err) : -1;
    if ((job->writes_index && index < 0) ||
        (earlier_index >= 0 && job_show_tree(&call, "previous", capture->previous, err) < 0) ||
        job_show_tree(&call, "from", from, err) < 0 || job_show_tree(&call, "to", to, err) < 0)
        return error_result(err);
    return jail_call_run(&call, err);
}

bool job_copies_subvolume(const char *from, const struct capture *capture)
{
    return capture->binds.count == 0 && storage_can_snapshot(from);
}

int job_copy_folder(const char *from, const char *to, struct capture *capture, struct error *err)
{
    if (job_copies_subvolume(from, capture))
        return storage_snapshot(from, to) < 0 ? error_errno(err, "take a btrfs snapshot") : 0;

    owned_fd int folder = chain_make_folder(to, err);
    if (folder < 0 || chain_copy_link(from, "image", folder, err) < 0 ||
        chain_copy_link(from, "base", folder, err) < 0 ||
        chain_copy_link(from, "lineage", folder, err) < 0)
        return error_result(err);
    return job_capture(from, to, capture, err);
}

static int make_stubs(const char *id, const char *layer, const char *stubs, struct error *err)
{
    struct space_budget budget = { space_reserve(), UINT64_MAX };
    owned_jail_call struct jail_call call = jail_call_of("stubs", &budget, sizeof(budget));
    owned_mem char *path = xformat(TRASH_DIR "/%s", id);
    owned_fd int draft = layers_remove_draft(id, err) ?: dir_create(AT_FDCWD, path, err);
    if (draft < 0 || job_show_tree(&call, "from", layer, err) < 0 ||
        jail_show(&call, "to", draft, ".", err) < 0 || jail_call_run(&call, err) < 0)
        return error_result(err);
    return syncfs(draft) < 0 || rename(path, stubs) < 0 ? error_errno(err, "store them") : 0;
}

bool job_provide_stubs(const char *id)
{
    /* No link leaves a subvolume, and an ordinary user cannot mount stubs. */
    owned_mem char *layer = layer_folder(id), *stubs = xformat("%s/stubs", layer);
    if (is_rootless() || storage_can_snapshot(layer))
        return false;

    struct error err;
    owned_fd int lock = layers_lock(id, &err);
    if (lock >= 0 && (access(stubs, F_OK) == 0 || make_stubs(id, layer, stubs, &err) == 0))
        return true;
    log_warn("the files of %s will show extra hard links: %s", id, err.text);
    if (lock >= 0)
        layers_remove_draft(id, &err);
    return false;
}
