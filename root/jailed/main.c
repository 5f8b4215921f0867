/*
 * hutch-jailed: the jobs on untrusted trees. It starts as root, and confines itself as
 * the job's row says before it reads any of them. root/fs/jail_call.h is the caller's side.
 */
#include "proto/snapshot_jobs.h"
#include "proto/tree_weight.h"
#include "root/jailed/layer/flatten.h"
#include "root/jailed/snapshot/capture.h"
#include "root/jailed/snapshot/diff.h"
#include "root/jailed/snapshot/precopy.h"
#include "root/jailed/snapshot/protected.h"
#include "root/jailed/snapshot/share.h"
#include "root/jailed/snapshot/stubs.h"
#include "root/jailed/usage/measure.h"
#include "root/jailed/usage/weigh.h"

#define READS_LAYERS (JAIL_ANY_FILE | JAIL_OVERLAY)
#define WRITES_LAYERS (READS_LAYERS | JAIL_SET_OWNER)
/* clang-format off */
#define CHAIN(side) { side, JAIL_READ }, { side "-image", JAIL_READ }
/* clang-format on */

static const struct jailed_job jobs[] = {
    {
        .name = "measure",
        .run = measure_run,
        .size = sizeof(struct measure_job),
        .folders = { { "tree", JAIL_READ } },
        .powers = JAIL_ANY_FILE,
    },
    {
        .name = "weigh",
        .run = weigh_run,
        .size = sizeof(struct weigh_job),
        .folders = { { "tree", JAIL_READ } },
        .powers = JAIL_ANY_FILE | JAIL_BTRFS_SEARCH,
    },
    {
        .name = "capture",
        .run = capture_run,
        .size = sizeof(struct capture_job),
        .folders = { { "from", JAIL_READ },
                     { "mount", JAIL_MOUNT },
                     { "previous", JAIL_LINK },
                     { "to", JAIL_LINK } },
        .powers = WRITES_LAYERS,
    },
    {
        .name = "take",
        .run = capture_take,
        .size = sizeof(struct capture_job),
        .folders = { { "from", JAIL_LINK }, { "previous", JAIL_LINK }, { "to", JAIL_LINK } },
        .powers = WRITES_LAYERS,
    },
    {
        .name = "stubs",
        .run = stubs_make,
        .size = sizeof(struct space_budget),
        .folders = { { "from", JAIL_READ }, { "to", JAIL_WRITE } },
        .powers = WRITES_LAYERS,
    },
    {
        .name = "precopy",
        .run = precopy_run,
        .size = sizeof(struct precopy_job),
        .folders = { { "from", JAIL_READ }, { "to", JAIL_WRITE } },
        .powers = WRITES_LAYERS,
    },
    {
        .name = "flatten",
        .run = flatten_chain,
        .size = sizeof(struct space_budget),
        .folders = { { "after", JAIL_LINK }, { "after-image", JAIL_READ }, { "to", JAIL_LINK } },
        .powers = WRITES_LAYERS,
    },
    {
        .name = "diff",
        .run = diff_describe,
        .size = sizeof(struct diff_job),
        .folders = { CHAIN("before"), CHAIN("after") },
        .powers = READS_LAYERS,
    },
    {
        .name = "patch",
        .run = diff_describe,
        .size = sizeof(struct diff_job),
        .folders = { CHAIN("before"), CHAIN("after") },
        .powers = READS_LAYERS | JAIL_PROGRAMS,
    },
    {
        .name = "protect",
        .run = protected_carry_over,
        .size = sizeof(struct protect_job),
        .folders = { CHAIN("before"), CHAIN("after"), { "to", JAIL_WRITE } },
        .powers = WRITES_LAYERS,
    },
    {
        .name = "share",
        .run = share_files,
        .folders = { { "before", JAIL_LINK }, { "after", JAIL_LINK } },
        .powers = READS_LAYERS,
    },
    { 0 },
};

int main(void)
{
    jail_serve(jobs);
}
