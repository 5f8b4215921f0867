#include "root/supervisor/snapshot/retention.h"

#include <sys/file.h>

#include "lib/io.h"
#include "lib/json.h"
#include "lib/log.h"
#include "proto/errors.h"
#include "root/supervisor/snapshot/chain.h"
#include "root/supervisor/trash.h"

static int lock_collection(struct error *err)
{
    return layers_lock("collection", err);
}

int layer_hold(const char *id, struct error *err)
{
    owned_fd int lock = lock_collection(err);
    if (lock < 0)
        return lock;

    owned_mem char *folder = layer_folder(id);
    owned_fd int layer = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layer < 0 && errno == ENOENT)
        return error_set(
            err, ERROR_LAYER_MISSING,
            "the files of the snapshot %s are gone; if snapshot_list still shows it, delete it",
            id);
    if (layer < 0 || flock(layer, LOCK_SH) < 0)
        return error_errno(err, "hold the layer %s", id);
    return take_fd(&layer);
}

int layer_release(const char *id, struct error *err)
{
    owned_mem char *marker = xformat(RELEASED_DIR "/%s", id);
    int status = mknod(marker, S_IFREG | 0600, 0);
    /* One more name for a file that is always there takes no inode. */
    if (status < 0 && errno == ENOSPC)
        status = link(STATE_DIR "/format", marker);
    if ((status < 0 && errno != EEXIST) || sync_folder(RELEASED_DIR) < 0)
        return error_errno(err, "release the layer %s", id);
    return 0;
}

int layer_keep(const char *id, struct error *err)
{
    owned_fd int lock = lock_collection(err);
    owned_mem char *marker = xformat(RELEASED_DIR "/%s", id);
    owned_mem char *folder = layer_folder(id);
    if (lock < 0)
        return lock;
    if (unlink(marker) == 0 ? sync_folder(RELEASED_DIR) < 0 : errno != ENOENT)
        return error_errno(err, "keep the layer %s", id);
    return access(folder, F_OK) < 0 ? chain_refuse_folder(folder, err) : 0;
}

static bool is_held(const char *id)
{
    owned_mem char *folder = layer_folder(id);
    owned_fd int layer = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return layer < 0 ? errno != ENOENT : flock(layer, LOCK_EX | LOCK_NB) < 0;
}

/* Takes what `folder` lies on out of `unneeded`. False if that cannot be told. */
static bool keep_base(const char *folder, json_t *unneeded)
{
    owned_mem char *base = chain_read_link(folder, "base");
    if (!base)
        return errno == ENOENT;

    owned_mem char *beneath = layer_folder(base);
    return json_object_del(unneeded, base) < 0 || keep_base(beneath, unneeded);
}

static bool keep_bases(const char *parent, json_t *unneeded)
{
    owned_dir DIR *dir = dir_open(AT_FDCWD, parent);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        owned_mem char *folder = xformat("%s/%s", parent, entry->d_name);
        if (!json_object_get(unneeded, entry->d_name) && !keep_base(folder, unneeded))
            return false;
    }
    return dir != NULL;
}

/*
 * Holds come first: whoever lets go of one after that has made its link by then. Likewise sandboxes
 * come before layers, because a snapshot is there before its sandbox can go.
 */
void layers_collect(void)
{
    struct error err;
    owned_fd int lock = lock_collection(&err);
    owned_dir DIR *released = lock < 0 ? NULL : dir_open(AT_FDCWD, RELEASED_DIR);
    json_auto_t *unneeded = json_object();
    if (!released)
        return;

    for (struct dirent *entry; (entry = dir_next(released));) {
        if (!is_held(entry->d_name))
            json_set_flag(unneeded, entry->d_name, true);
    }
    if (json_object_size(unneeded) == 0 || !keep_bases(SANDBOXES_DIR, unneeded) ||
        !keep_bases(LAYERS_DIR, unneeded))
        return;

    const char *id;
    json_t *unused;
    json_object_foreach (unneeded, id, unused) {
        owned_mem char *folder = layer_folder(id);
        if (layers_discard(folder, &err) < 0)
            log_warn("%s", err.text);
        else
            unlinkat(dirfd(released), id, 0);
    }
}
