#include "core/sandbox/capacity.h"

#include <sched.h>
#include <sys/param.h>

#include "core/cluster.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/node.h"
#include "proto/settings.h"

static json_int_t for_all_sandboxes(enum resource resource)
{
    const char *group = settings.cgroups.root[controller_of(resource)];
    return (json_int_t)MIN(headroom_capacity(resource, group), INT64_MAX);
}

json_t *capacity_here(void)
{
    cpu_set_t usable;
    bool counted = sched_getaffinity(0, sizeof(usable), &usable) == 0;
    uint64_t disk = headroom_of_disk(RESOURCE_DISK, STATE_DIR).total ?: UNLIMITED;
    return json_pack("{sf sI sI sI}", "cpus", (double)(counted ? CPU_COUNT(&usable) : CPU_SETSIZE),
                     "memory", for_all_sandboxes(RESOURCE_MEMORY), "pids",
                     for_all_sandboxes(RESOURCE_PIDS), "disk", (json_int_t)MIN(disk, INT64_MAX));
}

static void add_count(struct buffer *into, const char *name, double most)
{
    buffer_printf(into, "%s\"%s\" may be at most %.10g", into->size ? ", " : "", name, most);
}

static void add_size(struct buffer *into, const char *name, int64_t most)
{
    buffer_printf(into, "%s\"%s\" may be at most %jd (%s)", into->size ? ", " : "", name,
                  (intmax_t)most, size_text((uint64_t)most).text);
}

int capacity_check(const json_t *arguments, const struct sandbox_settings *before,
                   struct error *err)
{
    owned_settings struct sandbox_settings given = sandbox_settings_of(arguments);
    if (given.cpus <= before->cpus && given.memory <= before->memory &&
        given.pids <= before->pids && given.disk <= before->disk)
        return 0;

    json_auto_t *capacity = NULL;
    if (cluster->find_largest(&capacity, err) < 0)
        return error_result(err);

    owned_settings struct sandbox_settings most = sandbox_settings_of(capacity);
    owned_buffer struct buffer excess = { 0 };
    if (given.cpus > MAX(before->cpus, most.cpus))
        add_count(&excess, "cpus", most.cpus);
    if (given.memory > MAX(before->memory, most.memory))
        add_size(&excess, "memory", most.memory);
    if (given.pids > MAX(before->pids, most.pids))
        add_count(&excess, "pids", (double)most.pids);
    if (given.disk > MAX(before->disk, most.disk))
        add_size(&excess, "disk", most.disk);

    if (excess.size == 0)
        return 0;
    return error_set(err, EINVAL, "that is more than %s has for sandboxes: %s",
                     cluster->largest_name, excess.data);
}

/* Not `disk`: a quota as large as the file system could not be told from a full disk. */
void capacity_fit_defaults(struct sandbox_settings *defaults)
{
    if (in_cluster())
        return;

    /* Reading it takes dozens of system calls, and every start asks. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static json_t *capacity;
    static int64_t expires;
    hold_mutex(&mutex);
    if (clock_ms() >= expires) {
        json_decref(capacity);
        capacity = capacity_here();
        expires = deadline_in(1);
    }

    owned_settings struct sandbox_settings most = sandbox_settings_of(capacity);
    defaults->cpus = MIN(defaults->cpus, most.cpus);
    defaults->memory = MIN(defaults->memory, most.memory);
    defaults->pids = MIN(defaults->pids, most.pids);
}
