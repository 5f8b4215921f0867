#include "root/fs/cgroup.h"

#include <glob.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "lib/io.h"
#include "lib/text.h"
#include "root/fs/cgroup_driver.h"

#define CPU_PERIOD_US 100000
#define GUEST_MEMORY (512 * MIB)
#define GUEST_MILLICPUS 1000
/* Unmounting the overlay waits for the host's file system to sync. */
#define DESTROY_SECONDS 120

int cgroups_record(const struct cgroups *cgroups, struct error *err)
{
    owned_buffer struct buffer record = { 0 };
    buffer_printf(&record, "%s\n", cgroup_version_names[cgroups->version]);
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        buffer_printf(&record, "%s\n", cgroups->root[i]);
    return file_store(CGROUP_RECORD, record.data, 0644, err);
}

json_t *cgroup_subtrees(const struct cgroups *cgroups, enum controller controller)
{
    const char *root = cgroups->root[controller];
    owned_mem char *pattern = xformat("%s/" TENANT_ID_PREFIX "*/" SANDBOX_ID_PREFIX "*", root);
    json_t *subtrees = json_array();

    glob_t found = { 0 };
    glob(pattern, GLOB_NOESCAPE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        json_array_append_new(subtrees, json_string(found.gl_pathv[i] + strlen(root) + 1));
    globfree(&found);
    return subtrees;
}

static bool repeats_hierarchy(const struct cgroups *cgroups, int controller)
{
    for (int earlier = 0; earlier < controller; earlier++) {
        if (text_equal(cgroups->root[earlier], cgroups->root[controller]))
            return true;
    }
    return false;
}

static int limit_cpu(const struct cgroups *cgroups, const char *subtree, const char *group,
                     uint64_t millicpus, struct error *err)
{
    owned_mem char *path = cgroup_path(cgroups, CONTROLLER_CPU, subtree, group);
    return cgroup_driver(cgroups)->limit_cpu(path, millicpus * CPU_PERIOD_US / 1000, err);
}

static int limit_group(const struct cgroups *cgroups, const char *subtree, const char *group,
                       const struct sandbox_limits *limits, struct error *err)
{
    const struct cgroup_driver *driver = cgroup_driver(cgroups);
    owned_mem char *memory = cgroup_path(cgroups, CONTROLLER_MEMORY, subtree, group);
    owned_mem char *pids = cgroup_path(cgroups, CONTROLLER_PIDS, subtree, group);

    if (driver->limit_memory(memory, limits->memory, err) < 0 ||
        limit_cpu(cgroups, subtree, group, limits->millicpus, err) < 0)
        return error_result(err);
    return limits->pids ? driver->limit_pids(pids, limits->pids, err) : 0;
}

/* The group named "" is the subtree's own, and is a parent of others. */
static int make_group(const struct cgroups *cgroups, const char *subtree, const char *group,
                      struct error *err)
{
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        owned_mem char *path = cgroup_path(cgroups, i, subtree, group);
        if (!repeats_hierarchy(cgroups, i) && mkdir(path, 0755) < 0 && errno != EEXIST)
            return error_errno(err, "make the cgroup %s", path);
    }

    const char *delegate = cgroup_driver(cgroups)->delegate;
    owned_mem char *path = delegate && !*group ? cgroup_path(cgroups, 0, subtree, delegate) : NULL;
    return path ? file_poke(AT_FDCWD, path, CONTROLLERS_ENABLED, err) : 0;
}

/* The workloads alone may use the whole quota, so the guests get room on top of it. */
int cgroup_limit_tenant(const struct cgroups *cgroups, const char *tenant,
                        const struct tenant_limits *limits, struct error *err)
{
    const struct sandbox_limits with_guests = {
        .memory = limits->memory ? limits->memory + GUEST_MEMORY : 0,
        .millicpus = limits->millicpus ? (uint32_t)limits->millicpus + GUEST_MILLICPUS : 0,
    };
    if (make_group(cgroups, tenant, "", err) < 0)
        return error_result(err);

    /* Memory that was lowered beneath what is in use binds at a start after that has gone. */
    owned_mem char *memory = cgroup_path(cgroups, CONTROLLER_MEMORY, tenant, "");
    int status = cgroup_driver(cgroups)->limit_shared_memory(memory, with_guests.memory, err);
    if (status < 0 && status != -EBUSY)
        return status;
    return limit_cpu(cgroups, tenant, "", with_guests.millicpus, err);
}

int cgroup_adjust(const struct cgroups *cgroups, const char *subtree,
                  const struct sandbox_limits *limits, struct error *err)
{
    int status = limit_group(cgroups, subtree, "work", limits, err);
    return status == -EBUSY
               ? error_set(err, EBUSY, "the sandbox uses more memory than that now; stop it first")
               : status;
}

int cgroup_create(const struct cgroups *cgroups, const char *subtree,
                  const struct sandbox_limits *limits, struct error *err)
{
    /* Far above what a guest needs: these only contain one that has been taken over. */
    const struct sandbox_limits guest = {
        .memory = GUEST_MEMORY,
        .millicpus = MAX(limits->millicpus, GUEST_MILLICPUS),
        .pids = 4096,
    };

    if (make_group(cgroups, subtree, "", err) < 0 ||
        make_group(cgroups, subtree, "guest", err) < 0 ||
        make_group(cgroups, subtree, "work", err) < 0 ||
        limit_group(cgroups, subtree, "guest", &guest, err) < 0)
        return error_result(err);
    return cgroup_adjust(cgroups, subtree, limits, err);
}

int cgroup_open_fds(const struct cgroups *cgroups, const char *subtree, const char *group,
                    struct cgroup_fds *group_fds, struct error *err)
{
    const char *file = cgroup_driver(cgroups)->enter;
    for (int i = 0; i < CONTROLLER_COUNT && file; i++) {
        if (repeats_hierarchy(cgroups, i))
            continue;
        owned_mem char *path = xformat("%s/%s/%s/%s", cgroups->root[i], subtree, group, file);
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "open %s", path);
        group_fds->fds[group_fds->count++] = fd;
    }
    return 0;
}

void cgroup_close_fds(struct cgroup_fds *group_fds)
{
    while (group_fds->count > 0)
        close(group_fds->fds[--group_fds->count]);
}

int cgroup_enter(const struct cgroup_fds *group_fds, struct error *err)
{
    for (int i = 0; i < group_fds->count; i++) {
        if (write(group_fds->fds[i], "0", 1) < 0)
            return error_errno(err, "enter a cgroup");
    }
    return 0;
}

int cgroup_note_guest(const struct cgroups *cgroups, const char *subtree, pid_t guest,
                      struct error *err)
{
    const struct cgroup_driver *driver = cgroup_driver(cgroups);
    return driver->note_guest ? driver->note_guest(subtree, guest, err) : 0;
}

int cgroup_lock_notes(const char *subtree)
{
    owned_mem char *key = xformat("%s notes", subtree);
    return lock_key(SUPERVISOR_LOCK_FILE, key, &(struct error){ 0 });
}

/* A listed pid may have been reused by now, so it is pinned first and checked second. */
int cgroup_open_member(const struct cgroups *cgroups, const char *subtree, pid_t pid)
{
    owned_fd int process = pidfd_open(pid, 0);
    return process >= 0 && cgroup_driver(cgroups)->contains(subtree, pid) ? take_fd(&process) : -1;
}

void cgroup_members(const struct cgroups *cgroups, const char *subtree, const char *group,
                    struct pids *into)
{
    cgroup_driver(cgroups)->members(cgroups, subtree, group, into);
}

int cgroup_signal(const struct cgroups *cgroups, const char *subtree, const char *group, int signal)
{
    owned_pids struct pids members = { 0 };
    cgroup_members(cgroups, subtree, group, &members);
    for (size_t i = 0; i < members.count; i++) {
        owned_fd int process = cgroup_open_member(cgroups, subtree, members.items[i]);
        if (process >= 0)
            pidfd_send_signal(process, signal, NULL, 0);
    }
    return (int)members.count;
}

int cgroup_set_frozen(const struct cgroups *cgroups, const char *subtree, const char *group,
                      bool frozen, struct error *err)
{
    const struct cgroup_driver *driver = cgroup_driver(cgroups);
    if (!driver->freeze)
        return 0;
    owned_mem char *path =
        xformat("%s/%s/%s/%s", cgroups->root[CONTROLLER_FREEZER], subtree, group, driver->freeze);
    return file_poke(AT_FDCWD, path, frozen ? driver->freeze_word : driver->thaw_word, err);
}

static const char *const all_groups[] = { "work", "guest", "" };

void cgroup_thaw_all(const struct cgroups *cgroups, const char *subtree)
{
    for (size_t i = COUNT_OF(all_groups); i-- > 0;)
        cgroup_set_frozen(cgroups, subtree, all_groups[i], false, &(struct error){ 0 });
}

static int remove_groups(const struct cgroups *cgroups, const char *subtree, struct error *err)
{
    const struct cgroup_driver *driver = cgroup_driver(cgroups);
    if (driver->forget_guest && driver->forget_guest(subtree, err) < 0)
        return error_result(err);

    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        for (size_t group = 0; group < COUNT_OF(all_groups); group++) {
            owned_mem char *path = cgroup_path(cgroups, i, subtree, all_groups[group]);
            if (rmdir(path) < 0 && errno != ENOENT)
                return error_errno(err, "remove the cgroup %s", path);
        }
    }
    return 0;
}

int cgroup_destroy(const struct cgroups *cgroups, const char *subtree, struct error *err)
{
    int64_t deadline = deadline_in(DESTROY_SECONDS);

    for (int pause = 1; remove_groups(cgroups, subtree, err) < 0; pause = MIN(pause + 1, 50)) {
        if (err->code != EBUSY || clock_ms() > deadline)
            return error_result(err);
        /* The guest's death takes its whole PID namespace along. */
        if (cgroup_signal(cgroups, subtree, "guest", SIGKILL) == 0)
            cgroup_signal(cgroups, subtree, "work", SIGKILL);
        cgroup_thaw_all(cgroups, subtree); /* on v1 a frozen process does not die */
        sleep_ms(pause);
    }
    return 0;
}
