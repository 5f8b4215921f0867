#include "root/supervisor/confined/watchdog/watchdog.h"

#include <sys/param.h>

#include "lib/io.h"
#include "lib/seccomp.h"
#include "lib/text.h"
#include "root/fs/cgroup_driver.h"
#include "root/supervisor/confined/outlive.h"
#include "root/supervisor/confined/watchdog/killer.h"
#include "root/supervisor/kernel_kills.h"

#define PERIOD_MS 200
#define HURRIED_PERIOD_MS 5
#define MARK_PERIOD_MS 25
#define MARK_SECONDS 2
/* With less than this left, or half of the limit, the next victim is kept marked. */
#define NEAR_LIMIT (448 * MIB)
/* So far ahead of the limit, at most, a sandbox is stopped or process ids are freed. */
#define MEMORY_MARGIN (384 * MIB)
#define PIDS_MARGIN 1024
/* Freed on top of the excess, so that a command can run to tidy up. */
#define SPARE_PIDS 16

static const char allowed_calls[] =
    "read write writev lseek close dup2 dup3 fcntl openat getdents64 access faccessat faccessat2 "
    "stat lstat fstat newfstatat statx getxattr setxattr "
    "pidfd_open pidfd_send_signal process_mrelease poll ppoll clock_gettime clock_nanosleep "
    "brk mmap munmap mremap madvise futex getpid getrandom sysinfo "
    "rt_sigprocmask restart_syscall sigaltstack exit_group";

/* The most that sandboxes can take in a millisecond, which sets the time of the next look. */
static const uint64_t fastest_use[] = { [RESOURCE_MEMORY] = 4 * MIB, [RESOURCE_PIDS] = 20 };

/* What the last marking under one limit found. */
struct marking {
    int64_t due;
    bool suffices; /* to kill the marked processes would help */
};

struct watchdog {
    const struct cgroups *cgroups;
    uint64_t limits[RESOURCE_COUNT]; /* those in force */
    struct marking marking;
    int64_t rounds_due;
    int64_t marks_expire; /* 0 while there are none */
};

static int64_t time_spent_ms(void)
{
    struct timespec spent = { 0 };
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
    return spent.tv_sec * 1000 + spent.tv_nsec / 1000000;
}

/* Work that grows with the number of sandboxes gets a tenth of a core at most. */
static int64_t next_time(int64_t spent_before, int64_t period)
{
    return clock_ms() + MAX(period, 10 * (time_spent_ms() - spent_before));
}

static const char *root_for(const struct watchdog *watchdog, enum resource resource)
{
    return watchdog->cgroups->root[controller_of(resource)];
}

/* The limit follows what the host can spare, in small steps. */
static int keep_limit(struct watchdog *watchdog, enum resource resource, uint64_t total,
                      struct error *err)
{
    uint64_t *limit = &watchdog->limits[resource];
    if (MAX(total, *limit) - MIN(total, *limit) <= total / 512)
        return 0;

    const struct cgroup_driver *driver = cgroup_driver(watchdog->cgroups);
    cgroup_limiter *set =
        resource == RESOURCE_PIDS ? driver->limit_pids : driver->limit_shared_memory;
    if (set(watchdog->cgroups->root[controller_of(resource)], total, err) < 0)
        return error_result(err);
    *limit = total;
    return 0;
}

/* This and the next return how many milliseconds may pass until the next look. */
static int64_t guard_memory(struct watchdog *watchdog, const char *tenant, const char *group,
                            struct headroom memory, struct marking *marking)
{
    uint64_t margin = MIN(memory.total / 8, MEMORY_MARGIN);
    uint64_t left = headroom_left(memory), near = MIN(memory.total / 2, NEAR_LIMIT);
    uint64_t least_left = excess(left, group_kernel_memory(group));
    if (least_left > near)
        return (int64_t)((least_left - near / 2) / fastest_use[RESOURCE_MEMORY]);

    struct shortage shortage = { RESOURCE_MEMORY, tenant, .excess = near };
    if (clock_ms() >= marking->due || (!marking->suffices && left < margin)) {
        int64_t spent = time_spent_ms();
        marking->suffices = killer_mark(watchdog->cgroups, &shortage);
        marking->due = next_time(spent, MARK_PERIOD_MS);
    }

    /* A whole sandbox takes a while to give its memory back, and the kernel would not wait. */
    uint64_t most = marking->suffices ? memory.total : memory.total - margin;
    if (memory.used > most) {
        shortage.excess = memory.used - most;
        killer_kill(watchdog->cgroups, &shortage);
        marking->due = 0;
    }
    watchdog->marks_expire = deadline_in(MARK_SECONDS);
    return (int64_t)(least_left / 2 / fastest_use[RESOURCE_MEMORY]);
}

static int64_t guard_pids(const struct cgroups *cgroups, struct headroom pids)
{
    uint64_t margin = MIN(pids.total / 16, PIDS_MARGIN), most = pids.total - margin;
    if (pids.used <= most)
        return (int64_t)((most - pids.used) / fastest_use[RESOURCE_PIDS]);

    uint64_t to_free = pids.used - most + MIN(margin / 2, SPARE_PIDS);
    killer_kill(cgroups, &(struct shortage){ RESOURCE_PIDS, .excess = to_free });
    return 0;
}

static int64_t watch_host(struct watchdog *watchdog, enum resource resource)
{
    const char *root = root_for(watchdog, resource);
    struct headroom all = headroom_of_sandboxes(resource, root);
    int64_t pause = resource == RESOURCE_PIDS
                        ? guard_pids(watchdog->cgroups, all)
                        : guard_memory(watchdog, NULL, root, all, &watchdog->marking);
    keep_limit(watchdog, resource, all.total, &(struct error){ 0 });
    return pause;
}

static void watch_tenants(struct watchdog *watchdog)
{
    const char *root = root_for(watchdog, RESOURCE_MEMORY);
    owned_dir DIR *dir = dir_open(AT_FDCWD, root);
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (!tenant_id_valid(entry->d_name))
            continue;
        owned_mem char *group = xformat("%s/%s", root, entry->d_name);
        guard_memory(watchdog, entry->d_name, group, headroom_of_group(RESOURCE_MEMORY, group),
                     &(struct marking){ 0 });
    }
}

/* With a stale mark, the kernel would kill a small process at the sandbox's own limit. */
static void expire_marks(struct watchdog *watchdog)
{
    if (watchdog->marks_expire && clock_ms() > watchdog->marks_expire) {
        killer_unmark_all(watchdog->cgroups);
        watchdog->marks_expire = 0;
    }
}

static void report_kernel_kills(const struct cgroups *cgroups)
{
    /* A cgroup's own count rises just after the machine's, so each change is followed twice. */
    static uint64_t last, before_last;
    uint64_t kills = file_number(AT_FDCWD, "/proc/vmstat", "\noom_kill ");
    bool due = kills != before_last;
    before_last = last;
    last = kills;

    json_auto_t *subtrees = due ? cgroup_subtrees(cgroups, CONTROLLER_MEMORY) : NULL;
    for (size_t i = 0; i < json_array_size(subtrees); i++)
        kernel_kills_report(cgroups, json_text(json_array_get(subtrees, i)));
}

static _Noreturn void watch(struct watchdog *watchdog)
{
    for (;;) {
        int64_t for_memory = watch_host(watchdog, RESOURCE_MEMORY);
        int64_t for_pids = watch_host(watchdog, RESOURCE_PIDS);

        if (clock_ms() >= watchdog->rounds_due) {
            int64_t spent = time_spent_ms();
            report_kernel_kills(watchdog->cgroups);
            watch_tenants(watchdog);
            expire_marks(watchdog);
            watchdog->rounds_due = next_time(spent, PERIOD_MS / 2);
        }
        outlive_check(watchdog->cgroups);
        sleep_ms(MAX(HURRIED_PERIOD_MS, MIN(MIN(for_memory, for_pids), PERIOD_MS)));
    }
}

static int add_rules(scmp_filter_ctx rules, struct error *err)
{
    return syscalls_add(rules, SCMP_ACT_ALLOW, allowed_calls, err);
}

int watchdog_run(const struct cgroups *cgroups, int parent, struct error *err)
{
    /* The last watchdog may have left marks. */
    struct watchdog watchdog = { .cgroups = cgroups, .marks_expire = clock_ms() };
    if (outlive_prepare(parent, err) < 0 || syscalls_confine(add_rules, err) < 0)
        return error_result(err);

    for (; cgroups->version == CGROUP_NONE; sleep_ms(PERIOD_MS))
        outlive_check(cgroups); /* there is no limit to guard */

    /* After a restart sandboxes may hold more than a limit that has fallen. The loop then kills. */
    for (enum resource resource = RESOURCE_MEMORY; resource <= RESOURCE_PIDS; resource++) {
        uint64_t total = headroom_of_sandboxes(resource, root_for(&watchdog, resource)).total;
        int status = keep_limit(&watchdog, resource, total, err);
        if (status < 0 && status != -EBUSY)
            return status;
    }
    watch(&watchdog);
}
