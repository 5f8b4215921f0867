#include "sandbox/supervisor/freezer.h"

#include <sys/param.h>

#include "lib/io.h"

#define FREEZE_SECONDS 30

static const char *const groups_of[][3] = {
    [FREEZE_BRIEFLY] = { "" },
    [FREEZE_AS_PAUSE] = { "guest", "work" },
};

static int order(const struct cgroups *cgroups, int group, bool frozen, struct error *err)
{
    return cgroups->unified ? file_poke(group, "cgroup.freeze", frozen ? "1" : "0", err)
                            : file_poke(group, "freezer.state", frozen ? "FROZEN" : "THAWED", err);
}

static bool is_frozen(const struct cgroups *cgroups, int group)
{
    owned_buffer struct buffer state = { 0 };
    struct error ignored;
    file_load(group, cgroups->unified ? "cgroup.events" : "freezer.state", &state, &ignored);
    return strstr(buffer_text(&state), cgroups->unified ? "frozen 1" : "FROZEN");
}

static int open_group(const struct cgroups *cgroups, const char *place, const char *group)
{
    owned_mem char *path = cgroup_path(cgroups, CONTROLLER_FREEZER, place, group);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int freeze_group(const struct cgroups *cgroups, const char *place, const char *name,
                        struct error *err)
{
    owned_fd int group = open_group(cgroups, place, name);
    if (group < 0)
        return errno == ENOENT ? 0 : error_errno(err, "open the sandbox's cgroup");
    if (cgroups->absent)
        return error_set(err, EBUSY,
                         "under --no-limits a running sandbox cannot be held still; stop it first");

    /* v1 can miss a process that is busy in the kernel, so the order is repeated. */
    int64_t deadline = deadline_in(FREEZE_SECONDS);
    for (useconds_t pause = 50; clock_ms() < deadline; pause = MIN(2 * pause, 10000)) {
        if (order(cgroups, group, true, err) < 0)
            return error_prefix(err, "this needs the freezer cgroup controller");
        if (is_frozen(cgroups, group))
            return 0;
        usleep(pause);
    }
    return error_set(err, EBUSY,
                     "the sandbox's processes did not come to rest in %d seconds; try again, or "
                     "stop it first",
                     FREEZE_SECONDS);
}

int freezer_freeze(const struct cgroups *cgroups, const char *place, enum freeze kind,
                   struct error *err)
{
    for (const char *const *group = groups_of[kind]; *group; group++) {
        if (freeze_group(cgroups, place, *group, err) < 0) {
            freezer_thaw(cgroups, place, kind);
            return error_result(err);
        }
    }
    return 0;
}

void freezer_thaw(const struct cgroups *cgroups, const char *place, enum freeze kind)
{
    for (const char *const *name = groups_of[kind]; *name; name++) {
        owned_fd int group = open_group(cgroups, place, *name);
        order(cgroups, group, false, &(struct error){ 0 });
    }
}

void freezer_thaw_all(const struct cgroups *cgroups, const char *place)
{
    freezer_thaw(cgroups, place, FREEZE_BRIEFLY);
    freezer_thaw(cgroups, place, FREEZE_AS_PAUSE);
}
