#include "sandbox/supervisor/meter.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "lib/frame.h"
#include "lib/log.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "sandbox/supervisor/usage.h"

#define PERIOD_MS 200
/* Others' deletions can hide a sandbox's growth, so each is measured this often regardless. */
#define ROUTINE_MS 60000
#define GROWTH_ALLOWED (2 * MIB)

struct reading {
    char sandbox[SANDBOX_ID_SIZE], place[2 * SANDBOX_ID_SIZE];
    struct timespec enrolled; /* tells a restarted sandbox from the one that was measured */
    uint64_t limit, used;
    uint64_t tolerated;   /* while it is over the limit: the usage past which it is killed */
    uint64_t host_growth; /* at the last measurement */
    uint64_t host_changes;
    int64_t not_before, routine;
    bool present;

    /* A large tree takes long to walk, so each has a thread, which owns the reading meanwhile. */
    const struct meter *meter;
    atomic_bool measuring;
};

struct meter {
    const struct cgroups *cgroups;
    struct reading readings[ID_SLOTS];
    size_t count;
    struct timespec listed;
    uint64_t host_free;
    _Atomic uint64_t host_growth, host_changes; /* both only ever rise */
};

int meter_enrol(const struct supervisor_request *request, struct error *err)
{
    owned_mem char *path = xformat(METER_DIR "/%s", request->sandbox);
    owned_mem char *text = xformat("%s/%" PRIu64, request->tenant, request->limits.disk);
    return symlink(text, path) < 0 ? error_errno(err, "record the disk limit") : 0;
}

void meter_withdraw(const char *sandbox)
{
    owned_mem char *path = xformat(METER_DIR "/%s", sandbox);
    unlink(path);
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* Its reading, or else an unused one. */
static struct reading *find_reading(struct meter *meter, const char *sandbox,
                                    struct timespec enrolled)
{
    struct reading *unused = NULL;
    for (struct reading *reading = meter->readings; reading < meter->readings + meter->count;
         reading++) {
        if (text_equal(reading->sandbox, sandbox) && same_time(reading->enrolled, enrolled))
            return reading;
        if (!reading->sandbox[0])
            unused = reading;
    }
    return unused || meter->count == COUNT_OF(meter->readings) ? unused
                                                               : &meter->readings[meter->count++];
}

static void note_enrolment(struct meter *meter, int dir, const char *sandbox)
{
    char text[48] = "";
    int64_t limit;
    struct stat info;
    if (!sandbox_id_valid(sandbox) || readlinkat(dir, sandbox, text, sizeof(text) - 1) < 0 ||
        !parse_count(basename(text), &limit) ||
        fstatat(dir, sandbox, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;

    struct reading *reading = find_reading(meter, sandbox, info.st_mtim);
    if (!reading)
        return;
    if (!reading->sandbox[0]) {
        *reading =
            (struct reading){ .enrolled = info.st_mtim, .limit = (uint64_t)limit, .meter = meter };
        memcpy(reading->sandbox, sandbox, SANDBOX_ID_SIZE);
        snprintf(reading->place, sizeof(reading->place), "%.19s/%.19s",
                 strsep(&(char *){ text }, "/"), sandbox);
    }
    reading->present = true;
}

static void list_sandboxes(struct meter *meter)
{
    owned_dir DIR *dir = dir_open(AT_FDCWD, METER_DIR);
    struct stat info;
    if (!dir || fstat(dirfd(dir), &info) < 0)
        return;

    /* A change within the same tick of the clock would go unseen, so a fresh time is no proof. */
    if (same_time(info.st_mtim, meter->listed) && time(NULL) > info.st_mtim.tv_sec + 1)
        return;
    meter->listed = info.st_mtim;

    for (size_t i = 0; i < meter->count; i++)
        meter->readings[i].present = false;
    for (struct dirent *entry; (entry = dir_next(dir));)
        note_enrolment(meter, dirfd(dir), entry->d_name);
}

static void watch_host(struct meter *meter)
{
    struct statvfs info;
    if (statvfs(SANDBOXES_DIR, &info) < 0)
        return;

    uint64_t free_now = info.f_bfree * info.f_frsize;
    meter->host_changes += free_now != meter->host_free;
    meter->host_growth += meter->host_free > free_now ? meter->host_free - free_now : 0;
    meter->host_free = free_now;
}

static bool is_due(const struct meter *meter, const struct reading *reading)
{
    if (reading->routine == 0)
        return true;
    if (reading->host_changes == meter->host_changes || clock_ms() < reading->not_before)
        return false;
    return reading->used + (meter->host_growth - reading->host_growth) > reading->limit ||
           clock_ms() > reading->routine;
}

/* Root reads nothing from a guest: it only waits a moment for the answer to be there. */
static void tell_guest(const char *sandbox, bool full, bool killed)
{
    struct error ignored;
    owned_mem char *path = xformat(GUESTS_DIR "/%s", sandbox);
    owned_fd int guest = socket_dial(path, SOCK_STREAM, &ignored);
    json_auto_t *request = json_pack("{ss s{sb sb}}", "operation", "guest_disk", "arguments",
                                     "full", full, "killed", killed);

    int64_t deadline = clock_ms() + 50;
    if (guest >= 0 && frame_send_message(guest, request, deadline, &ignored) == 0)
        wait_for(guest, POLLIN, deadline);
}

static void kill_workload(const struct reading *reading)
{
    const char *sandbox = reading->sandbox;
    log_warn("%s keeps writing past its disk limit; killing its processes", sandbox);
    tell_guest(sandbox, true, true);
    for (int round = 0; round < 50; round++) {
        if (cgroup_signal(reading->meter->cgroups, reading->place, "work", SIGKILL) == 0)
            break;
        sleep_ms(1);
    }
}

/* What lies too deep to see is taken to be past the limit, and to be all that grew on the host. */
static void read_usage(struct reading *reading)
{
    const struct meter *meter = reading->meter;
    uint64_t host_growth = meter->host_growth;
    reading->host_changes = meter->host_changes;

    struct usage usage = usage_measure(meter->cgroups, reading->place);
    uint64_t presumed = MAX(reading->used, reading->limit + 1) + host_growth - reading->host_growth;
    reading->used = usage.too_deep ? MAX(usage.bytes, presumed) : usage.bytes;
    reading->host_growth = host_growth;
}

static void *measure(void *context)
{
    struct reading *reading = context;
    bool first = reading->routine == 0;
    int64_t began = clock_ms();
    read_usage(reading);

    /* A tree that is slow to walk is walked less often. */
    int64_t took = clock_ms() - began;
    reading->not_before = clock_ms() + 3 * took;
    reading->routine = clock_ms() + MAX(ROUTINE_MS, 1000 * took);

    bool was_full = reading->tolerated > 0, full = reading->used > reading->limit;
    if (full && was_full && reading->used > reading->tolerated) {
        kill_workload(reading);
        read_usage(reading);
        reading->tolerated = reading->used + GROWTH_ALLOWED;
    } else if (full != was_full || first) {
        tell_guest(reading->sandbox, full, false);
        reading->tolerated = full ? reading->used + GROWTH_ALLOWED : 0;
    }
    reading->measuring = false;
    return NULL;
}

static void attend(const struct meter *meter, struct reading *reading)
{
    struct error ignored;
    if (reading->measuring)
        return;

    if (!reading->present) {
        reading->sandbox[0] = '\0';
    } else if (is_due(meter, reading)) {
        reading->measuring = true;
        if (thread_start(measure, reading, &ignored) < 0)
            measure(reading);
    }
}

void meter_run(const struct cgroups *cgroups)
{
    struct meter *meter = xzalloc(sizeof(*meter));
    meter->cgroups = cgroups;

    for (;; sleep_ms(PERIOD_MS)) {
        list_sandboxes(meter);
        watch_host(meter);
        for (size_t i = 0; i < meter->count; i++)
            attend(meter, &meter->readings[i]);
    }
}
