#include "root/supervisor/trash.h"

#include "lib/io.h"
#include "lib/log.h"
#include "lib/random.h"
#include "root/fs/cgroup.h"
#include "root/fs/quota.h"
#include "root/fs/storage.h"

int layers_lock(const char *id, struct error *err)
{
    return lock_key(SUPERVISOR_LOCK_FILE, id, err);
}

/* Under a new name, so that removing it needs no lock that anything else waits for. */
int layers_discard(const char *folder, struct error *err)
{
    const char *id = basename(folder);
    if (quota_clear(folder, err) < 0)
        log_warn("%s", err->text);

    char trash[sizeof(TRASH_DIR "/0123456789abcdef")];
    random_name(trash, sizeof(trash), TRASH_DIR "/");
    if (rename(folder, trash) < 0 && errno != ENOENT)
        return error_errno(err, "remove the files of %s", id);
    return 0;
}

int layers_remove_draft(const char *id, struct error *err)
{
    owned_mem char *path = xformat(TRASH_DIR "/%s", id);
    if (access(path, F_OK) < 0)
        return 0;
    if (quota_clear(path, err) < 0)
        log_warn("%s", err->text);
    if (storage_remove(path) < 0)
        return error_errno(err, "remove %s from the trash", id);
    return 0;
}

/* A draft is named by its id, and may be locked for any time. */
static bool is_discarded(const char *name)
{
    return name[strspn(name, "0123456789abcdef")] == '\0';
}

void layers_empty_trash(bool wait)
{
    owned_dir DIR *trash = dir_open(AT_FDCWD, TRASH_DIR);

    for (struct dirent *entry; trash && (entry = dir_next(trash));) {
        struct error err;
        owned_fd int lock = wait && is_discarded(entry->d_name)
                                ? layers_lock(entry->d_name, &err)
                                : lock_key_at_once(SUPERVISOR_LOCK_FILE, entry->d_name, &err);
        if ((lock < 0 || layers_remove_draft(entry->d_name, &err) < 0) && err.code != EAGAIN)
            log_warn("%s", err.text);
    }
}
