#include "root/supervisor/layers.h"

#include "lib/io.h"
#include "lib/metadata.h"
#include "proto/errors.h"
#include "proto/images.h"
#include "proto/layout.h"
#include "proto/space.h"
#include "root/fs/storage.h"
#include "root/supervisor/snapshot/jobs.h"
#include "root/supervisor/snapshot/retention.h"

char *sandbox_folder(const char *sandbox)
{
    return xformat(SANDBOXES_DIR "/%s", sandbox);
}

int layers_find_build(const char *images, const char *image, char **build, struct error *err)
{
    *build = images_find(images, image);
    if (!*build)
        return error_set(
            err, ERROR_LAYER_MISSING,
            "there is no image named \"%s\"; GET /v1/images lists them, and `hutch image "
            "setup` builds the one named \"default\"",
            image);
    return 0;
}

/* Returns a descriptor for the draft of a sandbox's folder, which lacks `image` and `base`. */
static int draft_folder(const char *sandbox, const char *lineage, struct error *err)
{
    owned_mem char *path = xformat(TRASH_DIR "/%s", sandbox);
    owned_fd int sandbox_dir = layers_remove_draft(sandbox, err) ?: storage_make(path, err);
    if (sandbox_dir < 0)
        return sandbox_dir;
    if (mkdirat(sandbox_dir, "upper", 0755) < 0 || mkdirat(sandbox_dir, "work", 0700) < 0 ||
        symlinkat(lineage, sandbox_dir, "lineage") < 0)
        return error_errno(err, "make the sandbox's folder");
    return take_fd(&sandbox_dir);
}

/* The overlay takes its root's owner and mode from the upper layer. */
static int lay_on_base(int sandbox_dir, const char *base, struct error *err)
{
    owned_mem char *folder = layer_folder(base);
    owned_fd int layer = open(folder, O_PATH | O_CLOEXEC);
    owned_mem char *build = link_read(layer, "image");
    owned_fd int from = openat(layer, "upper", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    owned_fd int to = openat(sandbox_dir, "upper", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    struct stat info;
    if (!build || fstat(from, &info) < 0 || symlinkat(build, sandbox_dir, "image") < 0 ||
        symlinkat(base, sandbox_dir, "base") < 0)
        return error_errno(err, "lay the sandbox on %s", base);
    return metadata_copy(from, &info, to, xattr_is_portable, err);
}

static int publish_folder(const char *sandbox, unsigned flags, struct error *err)
{
    owned_mem char *from = xformat(TRASH_DIR "/%s", sandbox);
    owned_mem char *sandbox_dir = sandbox_folder(sandbox);
    if (renameat2(AT_FDCWD, from, AT_FDCWD, sandbox_dir, flags) < 0)
        return error_errno(err, "make the sandbox's folder");
    return 0;
}

int layers_sync(const char *sandbox, struct error *err)
{
    owned_mem char *sandbox_dir = sandbox_folder(sandbox);
    if (sync_folder(sandbox_dir) < 0 || sync_folder(SANDBOXES_DIR) < 0)
        return error_errno(err, "write the sandbox's folder to disk");
    return 0;
}

int layers_create(const char *images, const struct supervisor_request *request, struct error *err)
{
    const char *sandbox = request->sandbox, *base = request->snapshot.base;
    owned_mem char *sandbox_dir = sandbox_folder(sandbox);
    if (access(sandbox_dir, F_OK) == 0)
        return 0;

    owned_mem char *build = NULL;
    owned_fd int builds = images_hold(images);
    owned_fd int hold = *base ? layer_hold(base, err) : -1;
    if (*base ? hold < 0 : layers_find_build(images, request->image, &build, err) < 0)
        return error_result(err);

    owned_fd int draft = draft_folder(sandbox, sandbox, err);
    if (draft < 0 || (*base && lay_on_base(draft, base, err) < 0))
        return error_result(err);
    if (build && symlinkat(build, draft, "image") < 0)
        return error_errno(err, "make the sandbox's folder");
    return publish_folder(sandbox, 0, err);
}

int layers_draft_replacement(const char *sandbox, const char *base, const char *lineage,
                             struct error *err)
{
    owned_fd int draft = draft_folder(sandbox, lineage, err);
    if (draft < 0 || lay_on_base(draft, base, err) < 0)
        return error_result(err);
    return take_fd(&draft);
}

int layers_replace(const char *sandbox, struct error *err)
{
    if (publish_folder(sandbox, RENAME_EXCHANGE, err) < 0 || layers_sync(sandbox, err) < 0)
        return error_result(err);

    owned_mem char *replaced = xformat(TRASH_DIR "/%s", sandbox);
    return layers_discard(replaced, err);
}

static int copy_layer(const char *layer, const char *sandbox, int sandbox_dir, struct error *err)
{
    owned_mem char *folder = layer_folder(layer);
    owned_mem char *base = chain_read_link(folder, "base");
    if (base)
        return error_set(err, EINVAL, "the layer %s lies on another", layer);

    owned_mem char *to = xformat(TRASH_DIR "/%s", sandbox);
    struct capture capture = { .job.budget = { space_reserve(), UINT64_MAX } };
    if (chain_copy_link(folder, "image", sandbox_dir, err) < 0 ||
        job_capture(folder, to, &capture, err) < 0)
        return error_result(err);
    return syncfs(sandbox_dir) < 0 ? error_errno(err, "write the sandbox's files to disk") : 0;
}

int layers_unpack(const char *sandbox, const char *layer, struct error *err)
{
    owned_mem char *sandbox_dir = sandbox_folder(sandbox);
    if (access(sandbox_dir, F_OK) == 0)
        return layers_sync(sandbox, err);

    owned_fd int hold = layer_hold(layer, err);
    owned_fd int draft = hold < 0 ? hold : draft_folder(sandbox, sandbox, err);
    if (draft < 0 || copy_layer(layer, sandbox, draft, err) < 0 ||
        publish_folder(sandbox, 0, err) < 0)
        return error_result(err);
    return layers_sync(sandbox, err);
}
