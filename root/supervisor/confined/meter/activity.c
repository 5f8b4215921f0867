#include "root/supervisor/confined/meter/activity.h"

#include <sys/param.h>

#include "lib/clock.h"

#define ACTIVE_MS 1000

/* The microseconds for which its processes have run. Without cgroups they never rest. */
static uint64_t cpu_time(const struct subject *sandbox)
{
    if (sandbox->cgroups->version == CGROUP_NONE)
        return (uint64_t)clock_ms() * 1000;
    return cgroup_cpu_time(sandbox->cgroups, sandbox->subtree, "");
}

struct activity activity_begin(const struct subject *sandbox)
{
    int64_t now = clock_ms();
    struct monitor_reply counts = monitor_ask(MONITOR_COUNT_WRITES, sandbox->subtree);
    return (struct activity){
        .sampled_at = now,
        .ran_at = now,
        .raw = { .cpu_microseconds = cpu_time(sandbox),
                 .written = counts.written_by_workload,
                 .written_by_guest = counts.written_by_guest },
    };
}

/* Returns by how much the raw count has risen. */
static uint64_t advance(uint64_t *raw, uint64_t now)
{
    uint64_t rise = excess(now, *raw);
    *raw = now;
    return rise;
}

static void count_written(struct activity *activity, const struct subject *sandbox)
{
    struct monitor_reply counts = monitor_ask(MONITOR_COUNT_WRITES, sandbox->subtree);
    uint64_t by_guest = advance(&activity->raw.written_by_guest, counts.written_by_guest);
    uint64_t by_both = by_guest + advance(&activity->raw.written, counts.written_by_workload);
    activity->tally.written_by_guest += by_guest;
    activity->tally.written += by_both;
    rate_add(&activity->writing, (int64_t)by_both);

    /* Thousands of processes must not keep the meter from the other sandboxes. */
    activity->count_again_at =
        clock_ms() + 4 * (int64_t)excess(clock_ms() - activity->sampled_at, 1);
}

void activity_sample(struct activity *activity, const struct subject *sandbox, uint64_t growth)
{
    activity->sampled_at = clock_ms();
    uint64_t ran = advance(&activity->raw.cpu_microseconds, cpu_time(sandbox));
    activity->tally.cpu_microseconds += ran;
    /* Where the host counts no CPU time, every sandbox is taken to have run. */
    if (ran > 0 || activity->raw.cpu_microseconds == 0)
        activity->ran_at = activity->sampled_at;
    if (!activity_is_recent(activity))
        return;

    activity->tally.runs++;
    activity->tally.growth += growth;
    if (activity->sampled_at >= activity->count_again_at)
        count_written(activity, sandbox);
}

bool activity_is_recent(const struct activity *activity)
{
    return clock_ms() < activity->ran_at + ACTIVE_MS;
}
