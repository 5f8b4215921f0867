#include "sandbox/supervisor/cgroup.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "lib/io.h"
#include "lib/text.h"

#define CPU_PERIOD_US 100000
/* Unmounting the overlay waits for the host's file system to sync. */
#define DESTROY_SECONDS 120

const char *const controller_names[CONTROLLER_COUNT] = { "memory", "cpu", "pids" };

void cgroups_free(struct cgroups *cgroups)
{
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        free(take_ptr(cgroups->home[i]));
}

int cgroups_record(const struct cgroups *cgroups, struct error *err)
{
    owned_buffer struct buffer record = { 0 };
    buffer_printf(&record, "%s\n", cgroups->unified ? "v2" : "v1");
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        buffer_printf(&record, "%s\n", cgroups->home[i]);
    return file_store(CGROUP_RECORD, record.data, 0600, err);
}

int cgroups_recall(struct cgroups *cgroups, struct error *err)
{
    owned_buffer struct buffer record = { 0 };
    if (file_load(AT_FDCWD, CGROUP_RECORD, &record, err) < 0)
        return error_result(err);

    char *rest = record.data;
    cgroups->unified = text_equal(strsep(&rest, "\n"), "v2");
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        const char *home = strsep(&rest, "\n");
        if (!text_after(home, "/"))
            return error_set(err, EINVAL, "%s is damaged", CGROUP_RECORD);
        cgroups->home[i] = xstrdup(home);
    }
    return 0;
}

char *cgroup_path(const struct cgroups *cgroups, enum controller controller, const char *sandbox,
                  const char *group)
{
    return xformat("%s/%s/%s", cgroups->home[controller], sandbox, group);
}

static bool repeats_hierarchy(const struct cgroups *cgroups, int controller)
{
    for (int earlier = 0; earlier < controller; earlier++) {
        if (text_equal(cgroups->home[earlier], cgroups->home[controller]))
            return true;
    }
    return false;
}

static int set_number(const char *group, const char *file, uint64_t number, struct error *err)
{
    owned_mem char *path = xformat("%s/%s", group, file);
    owned_mem char *text = xformat("%" PRIu64, number);
    return file_poke(AT_FDCWD, path, text, err);
}

static int limit_memory(const char *group, bool unified, uint64_t memory, struct error *err)
{
    if (set_number(group, unified ? "memory.max" : "memory.limit_in_bytes", memory, err) < 0)
        return error_result(err);

    /* v1 counts socket buffers apart, and only once they have a limit. Later kernels lack it. */
    if (!unified && set_number(group, "memory.kmem.tcp.limit_in_bytes", memory, err) < 0 &&
        err->code != ENOENT)
        return error_result(err);

    /* No swap on top. The file is missing when the kernel does not account for swap. */
    int status = unified ? set_number(group, "memory.swap.max", 0, err)
                         : set_number(group, "memory.memsw.limit_in_bytes", memory, err);
    return status == -ENOENT ? 0 : status;
}

static int limit_cpu(const char *group, bool unified, uint64_t millicpus, struct error *err)
{
    uint64_t quota = millicpus * CPU_PERIOD_US / 1000;
    if (unified)
        return set_number(group, "cpu.max", quota, err);

    /* v1 refuses a quota above an ancestor's, and then that tighter one is in force. */
    int status = set_number(group, "cpu.cfs_quota_us", quota, err);
    return status == -EINVAL ? 0 : status;
}

static int make_group(const struct cgroups *cgroups, const char *sandbox, const char *group,
                      struct error *err)
{
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        owned_mem char *path = cgroup_path(cgroups, i, sandbox, group);
        if (!repeats_hierarchy(cgroups, i) && mkdir(path, 0755) < 0)
            return error_errno(err, "make the cgroup %s", path);
    }
    return 0;
}

static int make_limited_group(const struct cgroups *cgroups, const char *sandbox, const char *group,
                              const struct sandbox_limits *limits, struct error *err)
{
    owned_mem char *memory = cgroup_path(cgroups, CONTROLLER_MEMORY, sandbox, group);
    owned_mem char *cpu = cgroup_path(cgroups, CONTROLLER_CPU, sandbox, group);
    owned_mem char *pids = cgroup_path(cgroups, CONTROLLER_PIDS, sandbox, group);

    if (make_group(cgroups, sandbox, group, err) < 0 ||
        limit_memory(memory, cgroups->unified, limits->memory, err) < 0 ||
        limit_cpu(cpu, cgroups->unified, limits->millicpus, err) < 0)
        return error_result(err);
    return set_number(pids, "pids.max", limits->pids, err);
}

int cgroup_create(const struct cgroups *cgroups, const char *sandbox,
                  const struct sandbox_limits *limits, struct error *err)
{
    /* Far above what a guest needs: these only contain one that has been taken over. */
    const struct sandbox_limits guest = {
        .memory = 512 * MIB,
        .millicpus = MAX(limits->millicpus, 1000),
        .pids = 4096,
    };

    if (make_group(cgroups, sandbox, "", err) < 0)
        return error_result(err);
    if (cgroups->unified) {
        owned_mem char *control = cgroup_path(cgroups, 0, sandbox, "cgroup.subtree_control");
        if (file_poke(AT_FDCWD, control, CONTROLLERS_ENABLED, err) < 0)
            return error_result(err);
    }
    if (make_limited_group(cgroups, sandbox, "guest", &guest, err) < 0)
        return error_result(err);
    return make_limited_group(cgroups, sandbox, "work", limits, err);
}

int cgroup_open_doors(const struct cgroups *cgroups, const char *sandbox, const char *group,
                      struct cgroup_doors *doors, struct error *err)
{
    /* Moving one thread through "tasks" skips a lock that costs milliseconds. */
    const char *file = cgroups->unified ? "cgroup.procs" : "tasks";

    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        if (repeats_hierarchy(cgroups, i))
            continue;
        owned_mem char *path = xformat("%s/%s/%s/%s", cgroups->home[i], sandbox, group, file);
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return error_errno(err, "open %s", path);
        doors->fds[doors->count++] = fd;
    }
    return 0;
}

void cgroup_close_doors(struct cgroup_doors *doors)
{
    while (doors->count > 0)
        close(doors->fds[--doors->count]);
}

int cgroup_enter(const struct cgroup_doors *doors, struct error *err)
{
    for (int i = 0; i < doors->count; i++) {
        if (write(doors->fds[i], "0", 1) < 0)
            return error_errno(err, "enter a cgroup");
    }
    return 0;
}

/* A listed pid may have been reused by now, so it is pinned first and checked second. */
static void signal_member(pid_t pid, const char *sandbox, int signal)
{
    owned_fd int process = pidfd_open(pid, 0);
    owned_mem char *path = xformat("/proc/%d/cgroup", pid);
    owned_buffer struct buffer groups = { 0 };
    struct error ignored;

    if (process >= 0 && file_load(AT_FDCWD, path, &groups, &ignored) == 0 &&
        strstr(buffer_text(&groups), sandbox))
        pidfd_send_signal(process, signal, NULL, 0);
}

void cgroup_members(const struct cgroups *cgroups, const char *sandbox, const char *group,
                    struct pids *into)
{
    owned_mem char *path =
        xformat("%s/%s/%s/cgroup.procs", cgroups->home[CONTROLLER_MEMORY], sandbox, group);
    pids_load(into, AT_FDCWD, path);
}

int cgroup_signal(const struct cgroups *cgroups, const char *sandbox, const char *group, int signal)
{
    owned_pids struct pids members = { 0 };
    cgroup_members(cgroups, sandbox, group, &members);
    for (size_t i = 0; i < members.count; i++)
        signal_member(members.items[i], sandbox, signal);
    return (int)members.count;
}

static int remove_groups(const struct cgroups *cgroups, const char *sandbox, struct error *err)
{
    static const char *const groups[] = { "work", "guest", "" };

    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        for (size_t group = 0; group < COUNT_OF(groups); group++) {
            owned_mem char *path = cgroup_path(cgroups, i, sandbox, groups[group]);
            if (rmdir(path) < 0 && errno != ENOENT)
                return error_errno(err, "remove the cgroup %s", path);
        }
    }
    return 0;
}

int cgroup_destroy(const struct cgroups *cgroups, const char *sandbox, struct error *err)
{
    int64_t deadline = deadline_in(DESTROY_SECONDS);

    for (int pause = 1; remove_groups(cgroups, sandbox, err) < 0; pause = MIN(pause + 1, 50)) {
        if (err->code != EBUSY || clock_ms() > deadline)
            return error_result(err);
        /* The guest's death takes its whole PID namespace along. */
        if (cgroup_signal(cgroups, sandbox, "guest", SIGKILL) == 0)
            cgroup_signal(cgroups, sandbox, "work", SIGKILL);
        sleep_ms(pause);
    }
    return 0;
}
