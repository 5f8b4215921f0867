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
#include "sandbox/supervisor/btrfs.h"
#include "sandbox/supervisor/quota.h"
#include "sandbox/supervisor/usage.h"

#define PERIOD_MS 200
/* Near the reserve, because it takes three looks to stop a writer there. */
#define HURRIED_PERIOD_MS 25
/* Others' deletions can hide a sandbox's growth, so each is measured this often regardless. */
#define ROUTINE_MS 60000
#define GROWTH_ALLOWED (2 * MIB)

/* A link in METER_DIR, whose text is "<tenant>/<project>/<limit>". */
struct enrolment {
    char sandbox[SANDBOX_ID_SIZE], place[2 * SANDBOX_ID_SIZE];
    struct timespec time; /* tells a restarted sandbox from the one that was measured */
    uint32_t project;
    uint64_t limit;
};

enum verdict { VERDICT_NONE, VERDICT_FITS, VERDICT_OVER_LIMIT, VERDICT_IN_RESERVE };

struct reading {
    struct enrolment of;
    enum verdict verdict;
    uint64_t used;
    uint64_t ration;      /* while the host is short of space: the most that it may hold */
    uint64_t tolerated;   /* while it does not fit: the usage past which it is killed */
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
    uint64_t reserve, host_free;
    _Atomic uint64_t host_growth, host_changes; /* both only ever rise */
    atomic_bool host_short, has_quotas;
    bool sharing_fails;
};

static bool read_enrolment(int dir, const char *sandbox, struct enrolment *enrolment)
{
    char text[64] = "", *rest = text;
    struct stat info;
    /* The time comes first: a link that is replaced in between is then noticed again. */
    if (!sandbox_id_valid(sandbox) || fstatat(dir, sandbox, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        readlinkat(dir, sandbox, text, sizeof(text) - 1) < 0)
        return false;

    const char *tenant = strsep(&rest, "/");
    int64_t project, limit;
    if (!parse_count(strsep(&rest, "/") ?: "", &project) || !parse_count(rest ?: "", &limit))
        return false;

    *enrolment = (struct enrolment){ .time = info.st_mtim,
                                     .project = (uint32_t)project,
                                     .limit = (uint64_t)limit };
    memcpy(enrolment->sandbox, sandbox, SANDBOX_ID_SIZE);
    snprintf(enrolment->place, sizeof(enrolment->place), "%.19s/%.19s", tenant, sandbox);
    return true;
}

/* The supervisor does this too, so the list is read afresh under the lock. */
static int share_disk(struct error *err)
{
    owned_fd int lock = quota_lock(err);
    if (lock < 0)
        return lock;
    owned_dir DIR *dir = dir_open(AT_FDCWD, METER_DIR);
    if (!dir)
        return error_errno(err, "list the running sandboxes");

    owned_mem struct quota_claim *claims = xzalloc(ID_SLOTS * sizeof(*claims));
    size_t count = 0;
    for (struct dirent *entry; count < ID_SLOTS && (entry = dir_next(dir));) {
        struct enrolment enrolment;
        if (read_enrolment(dirfd(dir), entry->d_name, &enrolment) && enrolment.project)
            claims[count++] = (struct quota_claim){ enrolment.project, enrolment.limit };
    }
    return quota_share(claims, count, quota_reserve(), err);
}

/* Under the lock, because a listing may miss a name that is being replaced. */
static int record_enrolment(const char *sandbox, const char *text, struct error *err)
{
    owned_mem char *path = xformat(METER_DIR "/%s", sandbox);
    owned_mem char *draft = xformat(METER_DIR "/.%s", sandbox);
    owned_fd int lock = quota_lock(err);
    if (lock < 0)
        return lock;

    unlink(draft);
    if (symlink(text, draft) < 0 || rename(draft, path) < 0)
        return error_errno(err, "record the disk limit");
    return 0;
}

int meter_enrol(const struct supervisor_request *request, struct error *err)
{
    uint32_t project = quota_project(SANDBOXES_DIR, request->sandbox);
    owned_mem char *text =
        xformat("%s/%u/%" PRIu64, request->tenant, project, request->limits.disk);
    if (record_enrolment(request->sandbox, text, err) < 0)
        return error_result(err);
    return project ? share_disk(err) : 0;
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
static struct reading *find_reading(struct meter *meter, const struct enrolment *enrolment)
{
    struct reading *unused = NULL;
    for (struct reading *reading = meter->readings; reading < meter->readings + meter->count;
         reading++) {
        if (text_equal(reading->of.sandbox, enrolment->sandbox) &&
            same_time(reading->of.time, enrolment->time))
            return reading;
        if (!reading->of.sandbox[0])
            unused = reading;
    }
    return unused || meter->count == COUNT_OF(meter->readings) ? unused
                                                               : &meter->readings[meter->count++];
}

static void note_enrolment(struct meter *meter, int dir, const char *sandbox)
{
    struct enrolment enrolment;
    struct reading *reading =
        read_enrolment(dir, sandbox, &enrolment) ? find_reading(meter, &enrolment) : NULL;
    if (!reading)
        return;
    if (!reading->of.sandbox[0])
        *reading = (struct reading){ .of = enrolment, .meter = meter };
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

/* Returns whether the disk is filling, and at this pace is in the reserve within a few looks. */
static bool watch_host(struct meter *meter)
{
    struct statvfs info;
    if (statvfs(SANDBOXES_DIR, &info) < 0)
        return false;

    uint64_t free_now = info.f_bfree * info.f_frsize, available = info.f_bavail * info.f_frsize;
    uint64_t growth = meter->host_free > free_now ? meter->host_free - free_now : 0;
    meter->host_changes += free_now != meter->host_free;
    meter->host_growth += growth;
    meter->host_free = free_now;
    meter->host_short = available < meter->reserve;
    return growth > 0 && available < meter->reserve + growth * 2 * PERIOD_MS / HURRIED_PERIOD_MS;
}

static void tend_quotas(struct meter *meter)
{
    struct error err;
    meter->has_quotas = quota_available(SANDBOXES_DIR);
    btrfs_mend_quotas(SANDBOXES_DIR);
    bool fails = meter->has_quotas && share_disk(&err) < 0;
    if (fails && !meter->sharing_fails)
        log_error("%s", err.text);
    meter->sharing_fails = fails;
}

/* Quotas can be turned off while a sandbox runs. */
static bool is_hard(const struct reading *reading)
{
    return reading->of.project && reading->meter->has_quotas;
}

static uint64_t ceiling(const struct reading *reading)
{
    return reading->ration ? MIN(reading->ration, reading->of.limit) : reading->of.limit;
}

static bool is_due(const struct meter *meter, const struct reading *reading)
{
    if (is_hard(reading))
        return reading->verdict != VERDICT_FITS;
    if (reading->verdict == VERDICT_NONE)
        return true;
    if (clock_ms() < reading->not_before)
        return false;
    if (meter->host_short != (reading->ration > 0))
        return true;
    if (reading->host_changes == meter->host_changes)
        return false;
    return reading->used + (meter->host_growth - reading->host_growth) > ceiling(reading) ||
           clock_ms() > reading->routine;
}

/* Root reads nothing from a guest: it only waits a moment for the answer to be there. */
static void tell_guest(const struct reading *reading, bool killed)
{
    struct error ignored;
    owned_mem char *path = xformat(GUESTS_DIR "/%s", reading->of.sandbox);
    owned_fd int guest = socket_dial(path, SOCK_STREAM, &ignored);
    json_auto_t *request =
        json_pack("{ss s{sI sb sb sb}}", "operation", "guest_disk", "arguments", "limit",
                  (json_int_t)reading->of.limit, "full", reading->verdict != VERDICT_FITS, "server",
                  reading->verdict == VERDICT_IN_RESERVE, "killed", killed);

    int64_t deadline = clock_ms() + 50;
    if (guest >= 0 && frame_send_message(guest, request, deadline, &ignored) == 0)
        wait_for(guest, POLLIN, deadline);
}

static void kill_workload(const struct reading *reading)
{
    log_warn("%s keeps writing %s; killing its processes", reading->of.sandbox,
             reading->verdict == VERDICT_IN_RESERVE ? "while less than --disk-reserve is free"
                                                    : "past its disk limit");
    tell_guest(reading, true);
    for (int round = 0; round < 50; round++) {
        if (cgroup_signal(reading->meter->cgroups, reading->of.place, "work", SIGKILL) == 0)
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

    struct usage usage = usage_measure(meter->cgroups, reading->of.place);
    uint64_t presumed =
        MAX(reading->used, reading->of.limit + 1) + host_growth - reading->host_growth;
    reading->used = usage.too_deep ? MAX(usage.bytes, presumed) : usage.bytes;
    reading->host_growth = host_growth;
}

static enum verdict judge(struct reading *reading)
{
    bool host_short = reading->meter->host_short;
    if (is_hard(reading))
        return VERDICT_FITS;

    /* An older reading would not do: what it wrote before the shortage is not held against it. */
    reading->ration = host_short ? reading->ration ?: reading->used + GROWTH_ALLOWED : 0;
    if (reading->used > reading->of.limit)
        return VERDICT_OVER_LIMIT;
    return reading->used > ceiling(reading) ? VERDICT_IN_RESERVE : VERDICT_FITS;
}

static void *measure(void *context)
{
    struct reading *reading = context;
    int64_t began = clock_ms();
    read_usage(reading);

    /* A tree that is slow to walk is walked less often. */
    int64_t took = clock_ms() - began;
    reading->not_before = clock_ms() + 3 * took;
    reading->routine = clock_ms() + MAX(ROUTINE_MS, 1000 * took);

    enum verdict before = reading->verdict;
    reading->verdict = judge(reading);
    bool was_full = reading->tolerated > 0, full = reading->verdict != VERDICT_FITS;
    if (full && was_full && reading->used > reading->tolerated) {
        kill_workload(reading);
        read_usage(reading);
        reading->tolerated = reading->used + GROWTH_ALLOWED;
    } else if (reading->verdict != before) {
        tell_guest(reading, false);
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
        reading->of.sandbox[0] = '\0';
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
    meter->reserve = quota_reserve();

    for (;;) {
        list_sandboxes(meter);
        bool hurry = watch_host(meter);
        tend_quotas(meter);
        for (size_t i = 0; i < meter->count; i++)
            attend(meter, &meter->readings[i]);
        sleep_ms(hurry ? HURRIED_PERIOD_MS : PERIOD_MS);
    }
}
