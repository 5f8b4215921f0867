#include "root/common/image_users.h"

#include "lib/codec.h"
#include "lib/io.h"
#include "proto/images.h"

static char *entry_of(const char *folder, const char *state)
{
    return xformat("%s/" IMAGE_USERS_DIR "/%.32s", folder, sha256_of(state).text);
}

static bool is_empty(const char *state, const char *kind)
{
    owned_mem char *path = xformat("%s/%s", state, kind);
    owned_dir DIR *dir = opendir(path);
    return dir && !dir_next(dir);
}

void image_users_drop_if_empty(const char *folder, const char *state_dir)
{
    owned_mem char *link = entry_of(folder, state_dir);
    if (is_empty(state_dir, "sandboxes") && is_empty(state_dir, "layers"))
        unlink(link);
}

int image_users_add(const char *folder, const char *state_dir, struct error *err)
{
    owned_mem char *state = realpath(state_dir, NULL);
    if (!state || !is_state_folder(state))
        return error_set(err, ENOENT, "%s is not a state folder of Hutch", state_dir);

    owned_mem char *path = xformat("%s/" IMAGE_USERS_DIR, folder);
    owned_mem char *link = entry_of(folder, state);
    if (faccessat(AT_FDCWD, link, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;

    bool linked = (mkdir(path, 0700) == 0 || errno == EEXIST) && symlink(state, link) == 0;
    owned_fd int dir = linked ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (dir < 0 || fsync(dir) < 0)
        return error_errno(err, "note the state folder in %s", path);
    return 0;
}
