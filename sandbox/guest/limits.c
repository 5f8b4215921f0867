#include "sandbox/guest/limits.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

#include "lib/text.h"
#include "lib/thread.h"

/* Enough for a shell's temporary files, while the caller makes room. */
#define FILE_SIZE_WHEN_FULL MIB
/* A little over the meter's period, so that room just made is seen. */
#define METER_PATIENCE_MS 600

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct strikes reported;
static atomic_bool disk_full;
static _Atomic int64_t disk_kills;

static pthread_once_t opened = PTHREAD_ONCE_INIT;
static int memory_events, pids_events;

static int open_either(const char *on_v2, const char *on_v1)
{
    int fd = open(on_v2, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? fd : open(on_v1, O_RDONLY | O_CLOEXEC);
}

static void open_counters(void)
{
    memory_events =
        open_either("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control");
    pids_events = open_either("/sys/fs/cgroup/pids.events", "/sys/fs/cgroup/pids/pids.events");
}

static int64_t read_counter(int fd, const char *label)
{
    char text[512] = "";
    const char *found = pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, label) : NULL;
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

struct strikes limits_reported(void)
{
    hold_mutex(&mutex);
    return reported;
}

static struct strikes count_and_report(void)
{
    pthread_once(&opened, open_counters);

    hold_mutex(&mutex);
    reported.memory = read_counter(memory_events, "oom_kill ");
    reported.pids = read_counter(pids_events, "max ");
    reported.disk = disk_kills;
    return reported;
}

static struct size_text limit_text(const struct task *task, const char *name)
{
    return size_text((uint64_t)json_get_integer(task->sandbox, name));
}

void limits_explain(const struct task *task, struct strikes before, json_t *result)
{
    const int64_t file_too_large = 128 + SIGXFSZ;
    struct strikes now = count_and_report();

    if (now.memory > before.memory)
        json_add_message(result,
                         "The sandbox reached its memory limit of %s, and a process was "
                         "killed. Use less, or create a sandbox with more `memory`.",
                         limit_text(task, "memory").text);
    if (now.pids > before.pids)
        json_add_message(result,
                         "The sandbox reached its limit of %" PRId64 " processes and "
                         "threads (`pids`). A single command without pipes, such as `pkill NAME`, "
                         "still runs.",
                         json_get_integer(task->sandbox, "pids"));
    if (now.disk > before.disk)
        json_add_message(result, "All processes were killed for writing past the disk limit.");
    if (now.disk > before.disk || disk_full ||
        json_get_integer(result, "exitCode") == file_too_large)
        json_add_message(
            result,
            "The sandbox reached its disk limit of %s. Delete files and then run it again, or "
            "create a sandbox with more `disk`.",
            limit_text(task, "disk").text);
}

void limits_set_disk(bool full, bool killed)
{
    disk_full = full;
    disk_kills += killed;
}

static bool disk_stays_full(void)
{
    for (int64_t deadline = clock_ms() + METER_PATIENCE_MS; disk_full && clock_ms() < deadline;)
        sleep_ms(20);
    return disk_full;
}

int64_t limits_file_size(const struct task *task)
{
    return disk_stays_full() ? (int64_t)FILE_SIZE_WHEN_FULL
                             : json_get_integer(task->sandbox, "disk");
}

int limits_check_write(const struct task *task, int64_t size, struct error *err)
{
    if (size <= json_get_integer(task->sandbox, "disk") && !disk_stays_full())
        return 0;
    return error_set(err, EDQUOT,
                     "that would pass the sandbox's disk limit of %s; delete files, or "
                     "create a sandbox with more `disk`",
                     limit_text(task, "disk").text);
}
