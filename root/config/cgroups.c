#include "root/config/cgroups.h"

#include <libgen.h>
#include <signal.h>
#include <sys/statvfs.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/rootless.h"
#include "root/config/own_cgroup.h"

#define DELEGATION_REMEDY                                                                          \
    "log in through systemd, on cgroup v2, with Delegate=cpu memory pids in user@.service; or "    \
    "give --no-limits"

/* The host's root has become NOBODY_UID here; see confine.h. */
static bool caller_can_write(const char *group)
{
    struct statvfs info;
    if (geteuid() != NOBODY_UID)
        return access(group, W_OK) == 0;
    return statvfs(group, &info) == 0 && !(info.f_flag & ST_RDONLY);
}

void cgroups_plan_scope(struct planner *planner)
{
    bool as_user = geteuid() != 0 && geteuid() != NOBODY_UID;
    bool needs_cgroups = !planner->config.no_limits && planner->config.rootless == as_user;
    owned_mem char *own = needs_cgroups && cgroup_is_unified() ? cgroup_own_folder("") : NULL;
    if (!own || (!cgroup_is_shared(own) && caller_can_write(own)))
        return;

    /* Without systemd, making the cgroups shows what is wrong with a group that is not ours. */
    owned_mem char *manager = as_user
                                  ? xformat("%s/systemd", getenv("XDG_RUNTIME_DIR") ?: "/run/user")
                                  : xstrdup("/run/systemd/system");
    if (access(manager, F_OK) == 0 && !getenv(IN_SCOPE_VARIABLE))
        planner_add(planner, "", PLAN_NEEDS_SCOPE);
    else if (!caller_can_write(own))
        return;

    owned_mem char *reason = xformat("other processes share the cgroup %s, so sandboxes cannot be "
                                     "limited beneath it; start Hutch in a cgroup of its own",
                                     own);
    planner_add(planner, reason, PLAN_SHARED_CGROUP);
}

static int refuse_controller(const char *controller, struct error *err)
{
    if (is_rootless())
        return error_set(err, ENOTSUP,
                         "the %s cgroup controller is not delegated to you; " DELEGATION_REMEDY,
                         controller);
    return error_set(err, ENOTSUP,
                     "the %s cgroup controller is not available here; enable it in the "
                     "kernel, or delegate it to Hutch's cgroup (Delegate=yes in a systemd unit)",
                     controller);
}

static int plan_v1(struct planner *planner, struct error *err)
{
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        owned_mem char *own = cgroup_own_folder(controller_names[i]);
        if (!own && i == CONTROLLER_FREEZER) /* only pausing and snapshots need it, and say so */
            own = cgroup_own_folder(controller_names[0]);
        if (!own)
            return refuse_controller(controller_names[i], err);
        planner_add(planner, own, PLAN_CGROUP_PARENT, controller_names[i]);
    }
    return 0;
}

static int plan_v2(struct planner *planner, bool may_lie_beside, struct error *err)
{
    owned_mem char *own = cgroup_own_folder("");
    owned_buffer struct buffer undo = { 0 };
    for (int i = 0; i < CONTROLLER_CPU_TIME; i++) {
        if (!own || !cgroup_lists(own, "cgroup.controllers", controller_names[i]))
            return refuse_controller(controller_names[i], err);
        if (!cgroup_lists(own, "cgroup.subtree_control", controller_names[i]))
            buffer_printf(&undo, "-%s ", controller_names[i]);
    }

    /* The parent of our group hands the controllers down already, so no process has to move. */
    bool beside = may_lie_beside && cgroup_is_shared(own);
    const char *parent = beside ? dirname(own) : own;
    if (!beside)
        planner_add(planner, buffer_text(&undo), PLAN_CGROUP_UNDO);
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        planner_add(planner, parent, PLAN_CGROUP_PARENT, controller_names[i]);
    planner_add(planner, "", PLAN_CGROUP_V2);
    return 0;
}

static int plan_parents(struct planner *planner, bool may_lie_beside, struct error *err)
{
    if (planner->config.no_limits) {
        log_warn("with --no-limits a sandbox can take all of your memory, CPU and processes");
        return 0;
    }
    planner_add(planner, is_rootless() ? DELEGATION_REMEDY : "mount /sys/fs/cgroup writable",
                PLAN_CGROUP_REMEDY);
    return cgroup_is_unified() ? plan_v2(planner, may_lie_beside, err) : plan_v1(planner, err);
}

int cgroups_plan(struct planner *planner, struct error *err)
{
    return plan_parents(planner, false, err);
}

static void add_stale_tree(struct planner *planner, const char *top)
{
    owned_walk struct tree_walk walk = walk_begin(AT_FDCWD, top, WALK_TYPES_ONLY);
    while (walk_next(&walk) > 0) {
        owned_mem char *path = xformat("%s%s", top, buffer_text(&walk.path));
        if (walk.step == WALK_LEAVE)
            planner_add(planner, path, PLAN_STALE_CGROUP "%s", path);
    }
}

static void add_killed_builds(struct planner *planner, const char *controller)
{
    owned_mem char *name = xformat(PLAN_CGROUP_PARENT, controller);
    const char *parent = json_get_text(planner->answer, name);
    owned_dir DIR *groups = parent ? opendir(parent) : NULL;
    for (struct dirent *entry; groups && (entry = dir_next(groups));) {
        const char *number = text_after(entry->d_name, BUILD_CGROUP_PREFIX);
        pid_t command = (pid_t)strtol(number ?: "", NULL, 10);
        owned_mem char *path = xformat("%s/%s", parent, entry->d_name);
        if (command > 0 && kill(command, 0) < 0 && errno == ESRCH)
            add_stale_tree(planner, path);
    }
}

int cgroups_plan_for_build(struct planner *planner, struct error *err)
{
    if (plan_parents(planner, true, err) < 0)
        return error_result(err);
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        add_killed_builds(planner, controller_names[i]);
    return 0;
}
