#include "root/common/cgroup_roots.h"

#include <inttypes.h>
#include <signal.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/folders.h"
#include "proto/guest.h"
#include "root/fs/ids.h"

/* On v2 the server's own processes move beside the root, and so stay outside its limits. */
#define SERVER_GROUP "%s-server"

int cgroup_leave_shared(const struct plan *plan, char **argv, struct error *err)
{
    owned_mem char *program = installed_path(CLIENT_PROGRAM);
    json_auto_t *words = json_array();
    for (const char *const *word =
             CHOICES("systemd-run", geteuid() != 0 ? "--user" : "--system", "--scope", "--quiet",
                     "--collect", "--description=Hutch", "--property=Delegate=yes",
                     "--property=TasksMax=infinity", /* or a few sandboxes starve the rest */
                     program);
         *word; word++)
        json_array_append_new(words, json_string_nocheck(*word));
    while (*++argv)
        json_array_append_new(words, json_string_nocheck(*argv));

    owned_mem char **command = json_string_vector(words);
    if (plan_get(plan, PLAN_NEEDS_SCOPE) && setenv(IN_SCOPE_VARIABLE, "1", true) == 0)
        execvp(command[0], command);
    const char *reason = plan_get(plan, PLAN_SHARED_CGROUP);
    return reason ? error_set(err, EBUSY, "%s", reason) : 0;
}

static int poke(const char *group, const char *file, const char *text, struct error *err)
{
    owned_mem char *path = xformat("%s/%s", group, file);
    return file_poke(AT_FDCWD, path, text, err);
}

static int hand_controllers_down(const struct cgroup_roots *roots, struct error *err)
{
    const char *root = roots->cgroups.root[0];
    owned_mem char *server = xformat(SERVER_GROUP, root);
    if (roots->undo && make_path(server, 0755) < 0)
        return error_errno(err, "make the cgroup %s", server);
    if (roots->undo &&
        (poke(server, "cgroup.procs", "0", err) < 0 ||
         poke(roots->parent, "cgroup.subtree_control", CONTROLLERS_ENABLED, err) < 0))
        return error_result(err);
    return poke(root, "cgroup.subtree_control", CONTROLLERS_ENABLED, err);
}

static const char *parent_of(const struct plan *plan, enum controller controller)
{
    owned_mem char *name = xformat(PLAN_CGROUP_PARENT, controller_names[controller]);
    return plan_get(plan, name) ?: NO_CGROUPS_DIR;
}

int cgroup_roots_make(struct cgroup_roots *roots, const struct plan *plan, const char *name,
                      struct error *err)
{
    struct cgroups *cgroups = &roots->cgroups;
    const char *undo = plan_get(plan, PLAN_CGROUP_UNDO);
    roots->undo = undo ? xstrdup(undo) : NULL;
    roots->parent = xstrdup(parent_of(plan, 0));
    cgroups->version = plan->config.no_limits           ? CGROUP_NONE
                       : plan_get(plan, PLAN_CGROUP_V2) ? CGROUP_V2
                                                        : CGROUP_V1;
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        cgroups->root[i] = xformat("%s/%s", parent_of(plan, i), name);
    if (cgroups_record(cgroups, err) < 0)
        return error_result(err);

    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        if (make_path(cgroups->root[i], 0755) < 0)
            return error_set(err, errno, "cannot make the cgroup %s (%m); %s", cgroups->root[i],
                             plan_get(plan, PLAN_CGROUP_REMEDY) ?: "make room in the state folder");
    }
    return cgroups->version == CGROUP_V2 ? hand_controllers_down(roots, err) : 0;
}

char *cgroup_roots_name(void)
{
    struct stat info = { 0 };
    stat(STATE_DIR, &info);
    return xformat("hutch-%jx-%jx", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
}

/* Returns how many guests there are. */
static int signal_guests(const struct cgroups *cgroups, int signal)
{
    int count = 0;
    json_auto_t *subtrees = cgroup_subtrees(cgroups, CONTROLLER_MEMORY);
    for (size_t i = 0; i < json_array_size(subtrees); i++) {
        const char *subtree = json_text(json_array_get(subtrees, i));
        count += cgroup_signal(cgroups, subtree, "guest", signal);
        if (signal)
            cgroup_thaw_all(cgroups, subtree);
    }
    return count;
}

static int remove_sandboxes(const struct cgroups *cgroups, struct error *err)
{
    int64_t deadline = deadline_in(GUEST_STOP_SECONDS);
    signal_guests(cgroups, SIGTERM);
    while (signal_guests(cgroups, 0) > 0 && clock_ms() < deadline)
        sleep_ms(5);
    signal_guests(cgroups, SIGKILL);

    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        json_auto_t *subtrees = cgroup_subtrees(cgroups, i);
        for (size_t subtree = 0; subtree < json_array_size(subtrees); subtree++) {
            if (cgroup_destroy(cgroups, json_text(json_array_get(subtrees, subtree)), err) < 0)
                return error_result(err);
        }
    }
    ids_sweep();
    return 0;
}

static void remove_folders(const struct cgroups *cgroups)
{
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        owned_dir DIR *root = dir_open(AT_FDCWD, cgroups->root[i]);
        for (struct dirent *entry; root && (entry = dir_next(root));)
            unlinkat(dirfd(root), entry->d_name, AT_REMOVEDIR);
        rmdir(cgroups->root[i]);
    }

    owned_mem char *server = xformat(SERVER_GROUP, cgroups->root[0]);
    rmdir(server);
}

int cgroup_roots_remove_leftovers(const char *name, struct error *err)
{
    owned_by(cgroups_free) struct cgroups old = { 0 };

    /* A copy of a live instance's state folder holds that instance's record. */
    if (cgroups_recall(&old, err) < 0 || !text_ends_with(old.root[0], name))
        return 0;
    if (remove_sandboxes(&old, err) < 0)
        return error_prefix(err, "cannot end the sandboxes of the last run");
    remove_folders(&old);
    return 0;
}

int cgroup_roots_remove(struct cgroup_roots *roots, struct error *err)
{
    if (!roots->cgroups.root[0])
        return 0;
    int status = remove_sandboxes(&roots->cgroups, err);

    if (roots->undo) {
        struct error ignored;
        remove_folders(&roots->cgroups); /* the tenants', which still use the controllers */
        poke(roots->cgroups.root[0], "cgroup.subtree_control", "-memory -cpu -pids", &ignored);
        poke(roots->parent, "cgroup.subtree_control", roots->undo, &ignored);
        poke(roots->parent, "cgroup.procs", "0", &ignored);
    }
    remove_folders(&roots->cgroups);

    cgroups_free(&roots->cgroups);
    free(take_ptr(roots->parent));
    free(take_ptr(roots->undo));
    return status;
}
