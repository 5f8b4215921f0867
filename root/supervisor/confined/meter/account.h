/*
 * What a sandbox is charged for in one place: its own files, or a host folder that it can write to.
 *
 * Others write to a host folder too, and it has no limit. So it is measured only while its volume
 * is short, and the sandbox is charged for as much of its growth as the sandbox can have caused.
 */
#pragma once

#include "root/supervisor/confined/meter/gauge.h"
#include "root/supervisor/confined/meter/monitor_call.h"
#include "root/supervisor/confined/meter/volume.h"

/* Near its limit a sandbox that only rewrites files would otherwise wait for walk after walk. */
#define LIMIT_SLACK_DIVISOR 64

struct account {
    struct volume *volume;
    const char *owner;
    const char *mount; /* its path in the sandbox, or NULL for the sandbox's own files */
    int index, folder; /* of a mount: in registry_mounts(), and the host's folder; or -1 */
    uint64_t limit;    /* in bytes */
    bool exempt;       /* a quota does the meter's work */

    struct gauge gauges[SUPPLY_COUNT];
    bool out_of_grace[SUPPLY_COUNT];
    /* Once the volume has less than this free, the sandbox may have used up all its room. */
    uint64_t floor[SUPPLY_COUNT];

    /* The measurement that is under way, and the one before it. */
    struct measurement {
        bool taken;
        bool shortage[SUPPLY_COUNT];
        struct level level; /* at its start */
        struct usage usage;
    } current, last;
    uint64_t unseen; /* bytes that descriptors in flight are presumed to hold */
    bool doubtful;   /* such descriptors are new, so measure again */
};

/* What the sandbox has done since the last measurement. */
struct interval {
    uint64_t cpu_microseconds, written, written_by_guest;
    struct burst burst;
    bool was_killed;
    bool holds_most[SUPPLY_COUNT];
};

struct verdict {
    enum disk_status status;
    enum supply supply;
    bool for_reserve; /* or else for the sandbox's limit */
    bool barred;      /* its new commands may write nothing */
    const char *mount;
};

/* The strings are borrowed. An account of a mount takes `folder`. */
struct account account_of_files(int state, const char *owner, uint64_t limit);
struct account account_of_mount(int index, int folder, const char *owner, const char *path);
/* `unmeasured` is what the sandbox has written since it was last judged. */
void account_close(struct account *account, uint64_t unmeasured);

/* The three steps of a measurement. Only the second is slow, and it may run in another thread. */
void account_begin(struct account *account);
void account_measure(struct account *account, const struct subject *sandbox);
struct verdict account_judge(struct account *account, const struct interval *interval);

/* Whether it must be measured again, because a shortage or a quota has begun or ended. */
bool account_is_outdated(const struct account *account);
bool account_is_short(const struct account *account);
bool account_is_below_floor(const struct account *account);
/* For a sandbox that has not run, and so cannot have taken what the volume has lost. */
void account_lower_floor(struct account *account);

/* The bytes that it may add before its status gets worse. */
uint64_t account_room(const struct account *account);
/* The bytes that it may write before it is measured while it runs. */
uint64_t account_stride(const struct account *account);
/* The bytes that it may write before it is frozen until a measurement has ended. */
uint64_t account_credit(const struct account *account);
