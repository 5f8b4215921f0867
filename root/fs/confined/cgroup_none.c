/*
 * The driver for --no-limits, which only rootless mode has. A link in NO_CGROUPS_DIR with a
 * sandbox's id names its guest, and its workload is every other process of its PID namespace.
 */
#include <sys/pidfd.h>

#include "lib/io.h"
#include "lib/text.h"
#include "root/fs/cgroup.h"
#include "root/fs/cgroup_driver.h"

/* In /proc/PID/stat, counted from the one after the name. */
#define START_TIME_FIELD 20

static char *link_path(const char *subtree)
{
    return xformat(NO_CGROUPS_DIR "/%s", basename(subtree));
}

/* With its start time, so that a reused pid does not pass for it. */
static char *identity(pid_t pid)
{
    owned_mem char *path = xformat("/proc/%d/stat", pid);
    owned_buffer struct buffer stat = { 0 };
    file_load(AT_FDCWD, path, &stat, &(struct error){ 0 });

    const char *field = strrchr(buffer_text(&stat), ')');
    for (int i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    return xformat("%d %llu", pid, strtoull(field ?: "", NULL, 10));
}

static int note_guest(const char *subtree, pid_t guest, struct error *err)
{
    owned_mem char *path = link_path(subtree);
    owned_mem char *text = identity(guest);
    return symlink(text, path) < 0 ? error_errno(err, "record the guest's pid") : 0;
}

/* 0 once its last thread has ended, by which time the overlay is unmounted. */
static pid_t living_guest(const char *subtree)
{
    owned_mem char *path = link_path(subtree);
    owned_mem char *recorded = link_read(AT_FDCWD, path);
    pid_t pid = (pid_t)strtol(recorded ?: "", NULL, 10);

    owned_fd int process = pidfd_open(pid, 0);
    owned_mem char *actual = identity(pid);
    return process >= 0 && text_equal(recorded, actual) && !wait_for(process, POLLIN, 0) ? pid : 0;
}

static char *namespace_of(pid_t pid)
{
    owned_mem char *path = xformat("/proc/%d/ns/pid", pid);
    return link_read(AT_FDCWD, path);
}

static bool is_in(pid_t pid, const char *wanted)
{
    owned_mem char *actual = namespace_of(pid);
    return actual && text_equal(actual, wanted);
}

static void list_members(const struct cgroups *cgroups, const char *subtree, const char *group,
                         struct pids *into)
{
    (void)cgroups;
    pid_t guest = living_guest(subtree);
    if (guest && text_equal(group, "guest")) {
        pids_add(into, guest);
        return;
    }

    owned_mem char *wanted = namespace_of(guest);
    owned_dir DIR *all = wanted ? dir_open(AT_FDCWD, "/proc") : NULL;
    for (struct dirent *entry; all && (entry = dir_next(all));) {
        int64_t pid;
        if (parse_count(entry->d_name, &pid) && pid != guest && is_in((pid_t)pid, wanted))
            pids_add(into, (pid_t)pid);
    }
}

static bool contains(const char *subtree, pid_t pid)
{
    pid_t guest = living_guest(subtree);
    owned_mem char *wanted = namespace_of(guest);
    return pid == guest || is_in(pid, wanted);
}

static int forget_guest(const char *subtree, struct error *err)
{
    owned_mem char *path = link_path(subtree);
    if (living_guest(subtree))
        return error_set(err, EBUSY, "the guest of %s has not ended", subtree);
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, "remove %s", path) : 0;
}

static int ignore_limit(const char *group, uint64_t limit, struct error *err)
{
    (void)group, (void)limit, (void)err;
    return 0;
}

const struct cgroup_driver cgroup_none_driver = {
    .limit_memory = ignore_limit,
    .limit_shared_memory = ignore_limit,
    .limit_cpu = ignore_limit,
    .limit_pids = ignore_limit,
    .members = list_members,
    .contains = contains,
    .note_guest = note_guest,
    .forget_guest = forget_guest,
};
