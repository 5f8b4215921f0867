#include "root/supervisor/confined/meter/meter.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/seccomp.h"
#include "root/fs/freezer.h"
#include "root/supervisor/confined/meter/monitor_call.h"
#include "root/supervisor/confined/meter/watch.h"
#include "root/supervisor/confined/outlive.h"

#define SHORTEST_PERIOD_MS 2

static const char allowed_calls[] =
    "read write writev lseek close dup2 dup3 fcntl openat getdents64 access faccessat faccessat2 "
    "stat lstat fstat newfstatat statx fstatfs readlink readlinkat mknodat unlink unlinkat "
    "socketpair connect sendto sendmsg recvfrom recvmsg eventfd2 pidfd_open poll ppoll "
    "time clock_gettime clock_nanosleep brk mmap munmap mremap mprotect madvise "
    "futex rseq set_robust_list sched_yield sched_getaffinity getpid gettid getrandom sysinfo "
    "rt_sigaction rt_sigprocmask restart_syscall sigaltstack exit exit_group";

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static void note_entry(struct meter *meter, const struct registration *registration)
{
    struct watched *it = meter->sandboxes, *end = it + meter->count;
    while (it < end && !text_equal(it->registration.sandbox, registration->sandbox))
        it++;
    if (it == end && meter->count == COUNT_OF(meter->sandboxes))
        return;
    if (it == end)
        meter->sandboxes[meter->count++] = (struct watched){ 0 };

    it->replaced |= !same_time(it->registration.time, registration->time);
    it->registration = *registration;
    it->present = true;
}

/* Two changes in one tick of the clock leave one time, so a recent folder is listed again. */
static void list_sandboxes(struct meter *meter, struct timespec *listed, bool thoroughly)
{
    struct stat info;
    if (stat(METER_DIR, &info) < 0 ||
        (same_time(info.st_mtim, *listed) && (!thoroughly || time(NULL) > info.st_mtim.tv_sec + 1)))
        return;
    owned_dir DIR *dir = dir_open(AT_FDCWD, METER_DIR);
    if (!dir)
        return;
    *listed = info.st_mtim;

    for (size_t i = 0; i < meter->count; i++)
        meter->sandboxes[i].present = false;
    struct registration registration;
    for (struct dirent *entry; (entry = dir_next(dir));) {
        if (registry_read(dirfd(dir), entry->d_name, &registration))
            note_entry(meter, &registration);
    }
}

static void update_quotas(struct meter *meter)
{
    static bool failed;
    struct monitor_reply reply = monitor_ask(MONITOR_SHARE_DISK, NULL);
    meter->has_quotas = reply.found;
    bool fails = reply.error.code;
    if (fails && !failed)
        log_error("%s", reply.error.text);
    failed = fails;
}

/* One watch ends before the next begins, so that no late verdict overtakes a new one. */
static void renew_watches(struct meter *meter)
{
    for (size_t i = meter->count; i-- > 0;) {
        struct watched *it = &meter->sandboxes[i];
        if ((it->present && !it->replaced) || (it->watch && !watch_end(it->watch)))
            continue;
        if (it->present)
            *it = (struct watched){ it->registration, watch_begin(meter, &it->registration), true };
        else
            *it = meter->sandboxes[--meter->count];
    }
}

/* Returns the milliseconds until the next look. Any sandbox that starts meanwhile may write. */
static int64_t update_all(struct meter *meter)
{
    int64_t delay =
        meter->has_quotas ? METER_PERIOD_MS : volume_delay(meter->state, UINT64_MAX / 2);
    for (struct watched *it = meter->sandboxes; it < meter->sandboxes + meter->count; it++) {
        int64_t own = it->present && !it->replaced ? watch_update(it->watch) : delay;
        delay = MIN(delay, own);
    }
    return MAX(delay, SHORTEST_PERIOD_MS);
}

/* The last meter may have died while it had sandboxes frozen. */
static void thaw_leftovers(const struct cgroups *cgroups)
{
    json_auto_t *subtrees = cgroup_subtrees(cgroups, CONTROLLER_FREEZER);
    for (size_t i = 0; i < json_array_size(subtrees); i++)
        freezer_thaw_unheld(cgroups, json_text(json_array_get(subtrees, i)));
}

static _Noreturn void run(const struct cgroups *cgroups)
{
    struct meter *meter = xzalloc(sizeof(*meter));
    owned_fd int state = open(METER_DIR, O_PATH | O_CLOEXEC); /* on the sandboxes' disk */
    meter->cgroups = cgroups;
    meter->state = volume_get(state);
    meter->finished = eventfd(0, EFD_CLOEXEC);
    thaw_leftovers(cgroups);

    struct timespec listed = { 0 };
    uint64_t growth_when_listed = 0;
    for (int64_t next_round = 0, next_listing = 0;;) {
        bool is_round = clock_ms() >= next_round;
        if (is_round) {
            next_round = clock_ms() + METER_PERIOD_MS;
            update_quotas(meter);
            volumes_publish();
        }
        volumes_look();

        /* With thousands of sandboxes a listing is too slow to follow each start. */
        int64_t now = clock_ms();
        if (is_round || now >= next_listing) {
            uint64_t growth = meter->state->level.growth;
            meter->recent_growth = next_listing ? growth - growth_when_listed : UINT64_MAX;
            growth_when_listed = growth;
            list_sandboxes(meter, &listed, is_round);
            next_listing = clock_ms() + 32 * (int64_t)excess(clock_ms() - now, 1);
        }
        outlive_check(cgroups);
        renew_watches(meter);

        int64_t next_look = clock_ms() + update_all(meter);
        if (wait_for(meter->finished, POLLIN, MIN(next_look, next_round)))
            eventfd_read(meter->finished, &(eventfd_t){ 0 });
    }
}

static int add_rules(scmp_filter_ctx rules, struct error *err)
{
    struct scmp_arg_cmp is_thread = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD);
    struct scmp_arg_cmp is_unix = SCMP_A0(SCMP_CMP_EQ, AF_UNIX);
    if (seccomp_rule_add(rules, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, is_thread) < 0 ||
        seccomp_rule_add(rules, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1, is_unix) < 0)
        return error_set(err, EIO, "add the seccomp rules for threads and sockets");
    return syscalls_add(rules, SCMP_ACT_ALLOW, allowed_calls, err);
}

int meter_run(const struct cgroups *cgroups, int parent, int monitor, struct error *err)
{
    monitor_connect(monitor);
    if (outlive_prepare(parent, err) < 0 || syscalls_confine(add_rules, err) < 0)
        return error_result(err);
    run(cgroups);
}
