#include "root/config/own_cgroup.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/io.h"
#include "lib/pids.h"
#include "lib/text.h"

bool cgroup_is_unified(void)
{
    struct statfs info;
    return statfs("/sys/fs/cgroup", &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC;
}

static bool lists(const char *list, const char *word)
{
    owned_mem char *copy = xstrdup(list);
    for (char *rest = copy; rest;) {
        if (text_equal(strsep(&rest, ", \n"), word))
            return true;
    }
    return false;
}

/* Our group's path within the hierarchy that has `controller`, which is "" for v2. */
static char *own_path(const char *controller)
{
    owned_buffer struct buffer table = { 0 };
    struct error ignored;
    file_load(AT_FDCWD, "/proc/self/cgroup", &table, &ignored);

    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && lists(controllers, controller))
            return xstrdup(line);
    }
    return NULL;
}

/* In a container only a part of the hierarchy may be mounted, so the mount's root matters. */
char *cgroup_own_folder(const char *controller)
{
    owned_mem char *path = own_path(controller);
    owned_file FILE *mounts = fopen("/proc/self/mountinfo", "re");
    owned_mem char *line = NULL;

    for (size_t size = 0; path && mounts && getline(&line, &size, mounts) > 0;) {
        char root[PATH_MAX], point[PATH_MAX], type[32], options[256];
        if (sscanf(line, "%*s %*s %*s %4095s %4095s", root, point) != 2 ||
            sscanf(strstr(line, " - ") ?: "", " - %31s %*s %255s", type, options) != 2)
            continue;

        bool wanted = *controller ? text_equal(type, "cgroup") && lists(options, controller)
                                  : text_equal(type, "cgroup2");
        const char *rest = text_after(path, text_equal(root, "/") ? "" : root);
        if (wanted && rest)
            return xformat("%s%s", point, text_equal(rest, "/") ? "" : rest);
    }
    return NULL;
}

bool cgroup_lists(const char *group, const char *file, const char *word)
{
    owned_mem char *path = xformat("%s/%s", group, file);
    owned_buffer struct buffer words = { 0 };
    struct error ignored;
    return file_load(AT_FDCWD, path, &words, &ignored) == 0 && lists(buffer_text(&words), word);
}

/* The root group is exempt from the rule, and is the only one with no cgroup.type. */
bool cgroup_is_shared(const char *group)
{
    owned_fd int dir = open(group, O_PATH | O_DIRECTORY | O_CLOEXEC);
    owned_pids struct pids members = { 0 };
    pids_load(&members, dir, "cgroup.procs");
    const size_t ours = 2; /* this process, and root's */
    return members.count > ours && faccessat(dir, "cgroup.type", F_OK, 0) == 0;
}
