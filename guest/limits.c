#include "guest/limits.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "guest/kernel.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/headroom.h"
#include "proto/space.h"

/* Enough for a shell's temporary files, while the caller makes room. */
#define FILE_SIZE_WHEN_FULL MIB
/* A little over the meter's period, so that room just made is seen. */
#define METER_WAIT_MS 600
#define WATCHDOG_WAIT_SECONDS 10
/* A quota refuses a write whole, so some room is left: this much as a rule, and at most. */
#define ROOM_WHEN_FULL (512 * KIB)
#define ROOM_AFTER_REFUSAL (8 * MIB)

enum shortage {
    SHORT_OF_NOTHING,
    SHORT_OF_BYTES,
    SHORT_OF_FILES,
    SHORT_ON_SERVER,
    SHORT_AS_METERED, /* on the host too, and `host_shortage` says how */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct limit_hits reported;
static char host_shortage[200];
static atomic_bool disk_full, writes_barred;
static _Atomic enum shortage last_metered; /* outlasts `disk_full`, to explain a kill */
static _Atomic int64_t disk_kills;
static _Atomic int64_t last_disk_limit; /* for where there is no task to ask */

static pthread_once_t opened = PTHREAD_ONCE_INIT;
static const char *memory_group, *pids_group;
static int memory_events, pids_events, freezer_state;

static int open_in(const char *group, const char *file)
{
    owned_mem char *path = xformat("%s/%s", group, file);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void open_counters(void)
{
    bool on_v1 = access("/sys/fs/cgroup/memory", F_OK) == 0;
    memory_group = on_v1 ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    pids_group = on_v1 ? "/sys/fs/cgroup/pids" : "/sys/fs/cgroup";
    memory_events = open_in(memory_group, on_v1 ? "memory.oom_control" : "memory.events");
    pids_events = open_in(pids_group, "pids.events");
    freezer_state = open_in("/sys/fs/cgroup", on_v1 ? "freezer/freezer.state" : "cgroup.events");
}

static int64_t read_counter(int fd, const char *label)
{
    char text[512] = "";
    return pread(fd, text, sizeof(text) - 1, 0) > 0 ? (int64_t)text_number(text, label) : 0;
}

bool limits_workload_is_frozen(void)
{
    char text[64] = "";
    pthread_once(&opened, open_counters);
    return pread(freezer_state, text, sizeof(text) - 1, 0) > 0 &&
           (strstr(text, "FROZEN") || strstr(text, "frozen 1"));
}

struct limit_hits limits_reported(void)
{
    hold_mutex(&mutex);
    reported.disk_was_full = disk_full;
    return reported;
}

/* The kernel counts its kills, but only the watchdog can tell at whose limit they were. */
static void await_watchdog(int64_t kernel_kills)
{
    static _Atomic int64_t given_up;
    for (int64_t deadline = deadline_in(WATCHDOG_WAIT_SECONDS);
         kernel_kills > given_up && kernel_kills > cgroup_notes_load(memory_group).kernel_kills;
         sleep_ms(10)) {
        if (clock_ms() > deadline)
            given_up = kernel_kills;
    }
}

static struct limit_hits count_and_report(void)
{
    pthread_once(&opened, open_counters);
    int64_t kernel_kills = read_counter(memory_events, "oom_kill ");
    await_watchdog(kernel_kills);

    hold_mutex(&mutex);
    struct cgroup_notes notes = cgroup_notes_load(memory_group);
    reported.memory = notes.kills[SHARED_NONE] + MAX(0, kernel_kills - notes.kernel_kills);
    memcpy(reported.shared, notes.kills, sizeof(reported.shared));
    reported.pids = read_counter(pids_events, "max ");
    reported.disk = disk_kills;
    return reported;
}

static uint64_t disk_limit(const struct task *task)
{
    last_disk_limit = task->settings.disk;
    return (uint64_t)task->settings.disk;
}

/* A quota shows as the size of the file system. Any size but the limit is the server's doing. */
static enum shortage find_shortage(uint64_t limit, uint64_t least_room)
{
    struct statvfs info;
    if (statvfs("/", &info) < 0)
        return SHORT_OF_NOTHING;

    if (info.f_files > 0 && info.f_ffree == 0)
        return info.f_files == limit / QUOTA_BYTES_PER_FILE ? SHORT_OF_FILES : SHORT_ON_SERVER;
    if (info.f_bavail * info.f_frsize >= least_room)
        return SHORT_OF_NOTHING;
    uint64_t size = info.f_blocks * info.f_frsize;
    return size <= limit && limit - size < 4 * KIB ? SHORT_OF_BYTES : SHORT_ON_SERVER;
}

static bool mentions(const json_t *result, const char *words)
{
    const char *text = json_get_text(result, "stderr") ?: json_get_text(result, "output") ?: "";
    return strstr(text, words);
}

static bool mentions_errno(const json_t *result, int cause)
{
    return mentions(result, strerror(cause));
}

static bool seems_out_of_pids(const json_t *result)
{
    return kernel.no_pids_cgroup && mentions_errno(result, EAGAIN) && mentions(result, "fork");
}

/* statvfs() does not show a quota on btrfs, which is known by its having no count of files. */
static bool hides_its_quota(void)
{
    struct statvfs info;
    return statvfs("/", &info) == 0 && info.f_files == 0;
}

static enum shortage shortage_behind(const json_t *result, uint64_t limit, bool killed,
                                     bool was_full)
{
    const int64_t file_too_large = 128 + SIGXFSZ;
    if (killed || disk_full)
        return last_metered;
    if (json_get_integer(result, "exitCode") == file_too_large)
        return was_full ? last_metered : SHORT_OF_BYTES;
    if (mentions_errno(result, EDQUOT) && hides_its_quota())
        return SHORT_OF_BYTES;

    bool refused = mentions_errno(result, ENOSPC) || mentions_errno(result, EDQUOT);
    return find_shortage(limit, refused ? ROOM_AFTER_REFUSAL : ROOM_WHEN_FULL);
}

/* What follows "the server's disk", or NULL if the shortage is the sandbox's own. */
static char *describe_host(enum shortage shortage)
{
    hold_mutex(&mutex);
    return shortage == SHORT_AS_METERED  ? xstrdup(host_shortage)
           : shortage == SHORT_ON_SERVER ? xstrdup("is nearly full")
                                         : NULL;
}

static void explain_disk(uint64_t limit, bool killed, bool was_full, json_t *result)
{
    enum shortage shortage = shortage_behind(result, limit, killed, was_full);
    owned_mem char *on_host = describe_host(shortage);
    if (killed)
        json_add_message(result, "All processes were killed for writing %s.",
                         on_host ? "to a full disk" : "past the disk limit");

    if (on_host)
        json_add_message(result,
                         "The server's disk %s; this is not the sandbox's own limit. Delete files "
                         "and then run it again, or ask the server's operator to make room.",
                         on_host);
    if (shortage == SHORT_OF_FILES)
        json_add_message(result,
                         "The sandbox has all the %" PRIu64 " files that its disk limit of %s "
                         "allows. Delete some, or create a sandbox with more `disk`.",
                         (uint64_t)(limit / QUOTA_BYTES_PER_FILE), size_text(limit).text);
    if (shortage == SHORT_OF_BYTES)
        json_add_message(
            result,
            "The sandbox reached its disk limit of %s. Delete files and then run it again, or "
            "create a sandbox with more `disk`.",
            size_text(limit).text);
}

static void explain_shared(enum shared_limit limit, const char *effect, json_t *result)
{
    json_add_message(result,
                     "%s, because %s; this is not the sandbox's own limit. Use less, stop other "
                     "sandboxes, or ask the server's operator for more.",
                     effect, shared_limit_text(limit));
}

static void explain_pids(const struct task *task, json_t *result)
{
    if (limits_host_lacks_pids())
        explain_shared(SHARED_HOST_PIDS, "A process or thread could not start", result);
    else
        json_add_message(result,
                         "The sandbox reached its limit of %" PRId64 " processes and "
                         "threads (`pids`). A single command without pipes, such as `pkill NAME`, "
                         "still runs.",
                         task->settings.pids);
}

bool limits_host_lacks_pids(void)
{
    pthread_once(&opened, open_counters);
    return !group_reached_limit(RESOURCE_PIDS, pids_group);
}

void limits_explain(const struct task *task, struct limit_hits before, json_t *result)
{
    struct limit_hits now = count_and_report();

    for (enum shared_limit limit = SHARED_NONE + 1; limit < SHARED_LIMIT_COUNT; limit++) {
        if (now.shared[limit] > before.shared[limit])
            explain_shared(limit, "A process was killed", result);
    }
    if (now.memory > before.memory)
        json_add_message(result,
                         "The sandbox reached its memory limit of %s, and a process was "
                         "killed. Use less, or create a sandbox with more `memory`.",
                         size_text((uint64_t)task->settings.memory).text);
    if (now.pids > before.pids || seems_out_of_pids(result))
        explain_pids(task, result);
    explain_disk(disk_limit(task), now.disk > before.disk, before.disk_was_full, result);
}

static void note_shortage(const struct disk_report *report)
{
    hold_mutex(&mutex);
    snprintf(host_shortage, sizeof(host_shortage), "%s%.120s%sis nearly %s",
             report->mount ? "that holds " : "", report->mount ?: "", report->mount ? " " : "",
             report->inodes ? "out of inodes, so it has no room for more files" : "full");
    last_metered = report->server ? SHORT_AS_METERED : SHORT_OF_BYTES;
}

void limits_set_disk(struct disk_report report)
{
    if (report.full)
        note_shortage(&report);
    last_disk_limit = report.limit;
    writes_barred = report.barred;
    disk_full = report.full;
    disk_kills += report.killed;
}

static bool disk_stays_full(void)
{
    for (int64_t deadline = clock_ms() + METER_WAIT_MS; disk_full && clock_ms() < deadline;)
        sleep_ms(20);
    return disk_full;
}

bool limits_bar_writes(void)
{
    return writes_barred && disk_stays_full();
}

int64_t limits_file_size(const struct task *task, bool lasting)
{
    if (lasting || !disk_stays_full())
        return (int64_t)disk_limit(task);
    return writes_barred ? 0 : (int64_t)FILE_SIZE_WHEN_FULL;
}

static int refuse_write(enum shortage shortage, uint64_t limit, struct error *err)
{
    owned_mem char *on_host = describe_host(shortage);
    if (on_host)
        return error_set(err, ENOSPC,
                         "the server's disk %s, and this is not the sandbox's own limit; delete "
                         "files, or ask the server's operator to make room",
                         on_host);
    return error_set(err, EDQUOT,
                     "that would pass %sthe sandbox's disk limit of %s; delete files, or "
                     "create a sandbox with more `disk`",
                     shortage == SHORT_OF_FILES ? "the number of files allowed by " : "",
                     size_text(limit).text);
}

int limits_check_write(const struct task *task, int64_t size, struct error *err)
{
    uint64_t limit = disk_limit(task);
    if (size > (int64_t)limit)
        return refuse_write(SHORT_OF_BYTES, limit, err);
    return disk_stays_full() ? refuse_write(last_metered, limit, err) : 0;
}

int limits_no_room(struct error *err)
{
    /* In its first moments the guest may not have heard of the limit. */
    for (int64_t deadline = clock_ms() + METER_WAIT_MS; !last_disk_limit && clock_ms() < deadline;)
        sleep_ms(20);

    uint64_t limit = last_disk_limit;
    if (!limit)
        return error_set(err, ENOSPC, "the disk is full; delete files to make room");
    return refuse_write(find_shortage(limit, UINT64_MAX), limit, err);
}
