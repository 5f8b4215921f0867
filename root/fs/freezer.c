#include "root/fs/freezer.h"

#include <sys/param.h>

#include "lib/io.h"
#include "root/fs/cgroup_driver.h"

#define FREEZE_SECONDS 30

static const char *const group_of[] = { [FREEZE_SANDBOX] = "", [FREEZE_WORKLOAD] = "work" };

static bool file_has(const char *group, const char *file, const char *text)
{
    owned_mem char *path = xformat("%s/%s", group, file);
    owned_buffer struct buffer state = { 0 };
    file_load(AT_FDCWD, path, &state, &(struct error){ 0 });
    return strstr(buffer_text(&state), text);
}

static int freeze_group(const struct cgroups *cgroups, const char *subtree, const char *name,
                        struct error *err)
{
    owned_mem char *group = cgroup_path(cgroups, CONTROLLER_FREEZER, subtree, name);
    if (access(group, F_OK) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "open the sandbox's cgroup");
    const struct cgroup_driver *driver = cgroup_driver(cgroups);
    if (!driver->freeze)
        return error_set(err, EBUSY,
                         "under --no-limits a running sandbox cannot be held still; stop it first");

    /* v1 can miss a process that is busy in the kernel, so the write is repeated. */
    int64_t deadline = deadline_in(FREEZE_SECONDS);
    for (useconds_t pause = 50; clock_ms() < deadline; pause = MIN(2 * pause, 10000)) {
        if (cgroup_set_frozen(cgroups, subtree, name, true, err) < 0)
            return error_prefix(err, "this needs the freezer cgroup controller");
        if (file_has(group, driver->state, driver->frozen_state))
            return 0;
        usleep(pause);
    }
    return error_set(err, EBUSY,
                     "the sandbox's processes did not come to rest in %d seconds; try again, or "
                     "stop it first",
                     FREEZE_SECONDS);
}

/* Only a pause freezes the guest's own group. */
static bool is_paused(const struct cgroups *cgroups, const char *subtree)
{
    owned_mem char *guest = cgroup_path(cgroups, CONTROLLER_FREEZER, subtree, "guest");
    const char *file = cgroup_driver(cgroups)->own_freeze;
    return file && file_has(guest, file, "1");
}

typedef int locker(const char *path, const char *key, struct error *err);

static int lock_scope(locker *lock, const char *subtree, enum freeze_scope scope, struct error *err)
{
    owned_mem char *key = xformat("%s/%s", subtree, group_of[scope]);
    return lock(SUPERVISOR_LOCK_FILE, key, err);
}

static void thaw_unless_held(locker *lock, const struct cgroups *cgroups, const char *subtree,
                             enum freeze_scope scope)
{
    owned_fd int alone = lock_scope(lock, subtree, scope, &(struct error){ 0 });
    if (alone != -EAGAIN && !(scope == FREEZE_WORKLOAD && is_paused(cgroups, subtree)))
        cgroup_set_frozen(cgroups, subtree, group_of[scope], false, &(struct error){ 0 });
}

static int join_holders(struct freeze *freeze, const struct cgroups *cgroups, const char *subtree,
                        enum freeze_scope scope, struct error *err)
{
    int lock = lock_scope(lock_key_shared, subtree, scope, err);
    *freeze = (struct freeze){ cgroups, xstrdup(subtree), scope, lock };
    return MIN(lock, 0);
}

int freezer_hold(struct freeze *freeze, const struct cgroups *cgroups, const char *subtree,
                 struct error *err)
{
    return join_holders(freeze, cgroups, subtree, FREEZE_SANDBOX, err)
               ?: freeze_group(cgroups, subtree, group_of[FREEZE_SANDBOX], err);
}

void freezer_hold_at_once(struct freeze *freeze, const struct cgroups *cgroups, const char *subtree,
                          enum freeze_scope scope)
{
    join_holders(freeze, cgroups, subtree, scope, &(struct error){ 0 });
    cgroup_set_frozen(cgroups, subtree, group_of[scope], true, &(struct error){ 0 });
}

void freezer_release(struct freeze *freeze)
{
    if (!freeze->subtree)
        return;
    /* Closing is not enough: a child that another thread has just forked shares the lock. */
    fcntl(freeze->lock, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
    drop_fd(&freeze->lock);
    thaw_unless_held(lock_key_at_once, freeze->cgroups, freeze->subtree, freeze->scope);
    free(take_ptr(freeze->subtree));
}

int freezer_pause(const struct cgroups *cgroups, const char *subtree, struct error *err)
{
    /* Or a holder that has just found no pause could thaw the workload after us. */
    owned_freeze struct freeze freeze = { 0 };
    if (join_holders(&freeze, cgroups, subtree, FREEZE_WORKLOAD, err) == 0 &&
        freeze_group(cgroups, subtree, "guest", err) == 0 &&
        freeze_group(cgroups, subtree, "work", err) == 0)
        return 0;
    cgroup_set_frozen(cgroups, subtree, "guest", false, &(struct error){ 0 });
    return error_result(err);
}

void freezer_resume(const struct cgroups *cgroups, const char *subtree)
{
    /* As a holder, so that whoever leaves last finds the pause ended. */
    owned_freeze struct freeze freeze = { 0 };
    join_holders(&freeze, cgroups, subtree, FREEZE_WORKLOAD, &(struct error){ 0 });
    cgroup_set_frozen(cgroups, subtree, "guest", false, &(struct error){ 0 });
    thaw_unless_held(lock_key_at_once, cgroups, subtree, FREEZE_SANDBOX);
}

void freezer_thaw_unheld(const struct cgroups *cgroups, const char *subtree)
{
    thaw_unless_held(lock_key_at_once, cgroups, subtree, FREEZE_SANDBOX);
    thaw_unless_held(lock_key_at_once, cgroups, subtree, FREEZE_WORKLOAD);
}

void freezer_await_thaw(const struct cgroups *cgroups, const char *subtree)
{
    thaw_unless_held(lock_key, cgroups, subtree, FREEZE_SANDBOX);
}
