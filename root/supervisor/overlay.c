#include "root/supervisor/overlay.h"

#include "lib/io.h"
#include "proto/errors.h"
#include "root/supervisor/layers.h"
#include "root/supervisor/sandboxed/runtime.h"
#include "root/supervisor/snapshot/jobs.h"

int overlay_mount(const char *images, const char *sandbox, int user_namespace,
                  const struct id_range *range, const char *target, bool throwaway,
                  struct error *err)
{
    owned_mem char *sandbox_dir = sandbox_folder(sandbox);
    owned_chain struct chain chain = { 0 };
    if (chain_load(images, sandbox_dir, &chain, err) < 0)
        return error_result(err);

    owned_buffer struct buffer lower = { 0 };
    for (int i = 1; i < chain.count; i++) {
        const char *layer = basename(chain.folders[i]);
        if (job_provide_stubs(layer))
            buffer_printf(&lower, "layers/%s/stubs:", layer);
        buffer_printf(&lower, "layers/%s/upper:", layer);
    }
    if ((lower.size && ids_mount_layer(user_namespace, LAYERS_DIR, "layers", err) < 0) ||
        ids_mount_layer(user_namespace, chain.image, "image", err) < 0 ||
        ids_mount_layer(user_namespace, sandbox_dir, "own", err) < 0)
        return error_result(err);

    buffer_add_text(&lower, "image");
    unsigned flags = OVERLAY_REDIRECTS | (chain.count > 1 ? OVERLAY_STUBS : 0);
    int status = ids_mount_overlay(range, lower.data, flags | (throwaway ? OVERLAY_VOLATILE : 0),
                                   target, err);
    if (status == -ENOSPC || status == -EROFS)
        return error_set(err, ERROR_NO_ROOM,
                         "the state folder's disk is full or read-only; make room");
    if (status < 0 || chain.count == 1)
        return status;

    mkdir(LOWER_ROOT, 0755);
    return ids_mount_overlay(range, lower.data, flags | OVERLAY_READ_ONLY, LOWER_ROOT, err);
}
