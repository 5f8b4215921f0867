#include "root/image/meter.h"

#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/space.h"
#include "root/fs/usage.h"

#define WATCH_MS 10
#define WALK_MS 100
/* After a long walk it rests for this many times as long. */
#define REST_FACTOR 4

int build_meter_check(const struct build_meter *meter, struct error *err)
{
    struct usage usage = usage_measure(meter->cgroups, BUILD_SUBTREE, meter->draft);
    if (usage.too_deep)
        return error_set(err, ELOOP, "its folders are nested too deep to be measured");
    if (usage.bytes > meter->limit)
        return error_set(err, EDQUOT, "it wrote more than %s; --disk raises that limit",
                         size_text(meter->limit).text);
    return 0;
}

static int check_reserve(const struct build_meter *meter, struct error *err)
{
    struct statfs disk;
    if (statfs(meter->draft, &disk) < 0)
        return error_errno(err, "read the image folder's free space");
    if (space_free(&disk) < meter->reserve)
        return error_set(err, ENOSPC,
                         "the image folder's disk has less free space or inodes than the reserve "
                         "of %s; make room, as with `hutch image prune`, or lower --disk-reserve",
                         size_text(meter->reserve).text);
    return 0;
}

struct watch {
    const struct build_meter *meter;
    int done;
    struct error verdict;
};

/* A walk can take long, so it has its own thread. Killing the builder makes `done` readable. */
static void *watch_usage(void *context)
{
    struct watch *watch = context;
    for (int64_t began = clock_ms(); build_meter_check(watch->meter, &watch->verdict) == 0;
         began = clock_ms()) {
        int64_t rest = MAX(WALK_MS, REST_FACTOR * (clock_ms() - began));
        if (wait_for(watch->done, POLLIN, clock_ms() + rest))
            return NULL;
    }
    kill(watch->meter->builder, SIGKILL);
    return NULL;
}

int build_meter_watch(const struct build_meter *meter, int done, struct error *err)
{
    pthread_t walker;
    struct watch watch = { meter, done };
    if ((errno = pthread_create(&walker, NULL, watch_usage, &watch)))
        return error_errno(err, "start the disk meter");

    int status;
    while ((status = check_reserve(meter, err)) == 0 &&
           !wait_for(done, POLLIN, clock_ms() + WATCH_MS))
        continue;
    if (status < 0)
        kill(meter->builder, SIGKILL);
    pthread_join(walker, NULL);

    if (status < 0 || !watch.verdict.code)
        return status;
    *err = watch.verdict;
    return error_result(err);
}
