#include "root/supervisor/confined/meter/account.h"

#include <sys/param.h>

#include "lib/log.h"
#include "root/supervisor/confined/meter/reserve_use.h"

static bool is_short(const struct account *account, enum supply supply)
{
    return !account->exempt && volume_is_short(account->volume, supply);
}

static uint64_t grace(const struct account *account, enum supply supply)
{
    return MIN(GRACE, account->volume->reserve[supply] / (account->mount ? 4 : 2));
}

static bool is_out_of_grace(const struct account *account, enum supply supply)
{
    uint64_t allowed = MAX(account->volume->reserve[supply] / 4, 2 * grace(account, supply));
    return is_short(account, supply) &&
           reserve_use_of(account->volume, supply, account->owner) > allowed;
}

struct account account_of_files(int state, const char *owner, uint64_t limit)
{
    struct account account = {
        .volume = volume_get(state), .owner = owner, .index = -1, .folder = -1, .limit = limit
    };
    account_lower_floor(&account);
    return account;
}

struct account account_of_mount(int index, int folder, const char *owner, const char *path)
{
    struct account account = account_of_files(folder, owner, NO_CEILING);
    account.mount = path;
    account.index = index;
    account.folder = folder;
    return account;
}

void account_close(struct account *account, uint64_t unmeasured)
{
    uint64_t growth = account->volume->level.growth - account->last.level.growth;
    each_supply (supply) {
        if (account->gauges[supply].rationed)
            reserve_use_add(account->volume, supply, account->owner,
                            (int64_t)MIN(unmeasured, growth));
    }
    volume_put(account->volume);
    drop_fd(&account->folder);
}

void account_begin(struct account *account)
{
    struct measurement *current = &account->current;
    *current = (struct measurement){ .taken = !account->exempt && !account->mount,
                                     .level = account->volume->level };
    each_supply (supply) {
        current->shortage[supply] = is_short(account, supply);
        current->taken |= current->shortage[supply];
    }
}

void account_measure(struct account *account, const struct subject *sandbox)
{
    if (!account->current.taken)
        return;
    struct monitor_reply reply = monitor_measure(sandbox, account->index, account->folder);
    account->current.usage = reply.usage;
    if (!reply.error.code)
        return;

    /* What cannot be walked is charged for its volume's growth. */
    if (!account->last.usage.too_deep)
        log_warn("%s of %s cannot be measured: %s", account->mount ?: "the files",
                 basename(sandbox->subtree), reply.error.text);
    account->current.usage = account->last.usage;
    account->current.usage.too_deep = true;
}

/* These two are negative for what was freed. */
static int64_t tree_growth(const struct account *account, enum supply supply)
{
    return (int64_t)(account->current.usage.of[supply] - account->last.usage.of[supply]);
}

static int64_t volume_growth(const struct account *account, enum supply supply)
{
    return (int64_t)(account->last.level.free[supply] - account->current.level.free[supply]);
}

static uint64_t add_growth(uint64_t amount, int64_t growth, uint64_t most)
{
    return growth < 0 ? excess(amount, (uint64_t)-growth) : amount + MIN((uint64_t)growth, most);
}

static uint64_t mount_charge(const struct account *account, enum supply supply,
                             const struct interval *interval)
{
    const struct usage *usage = &account->current.usage;
    if (!account->gauges[supply].rationed)
        return 0;

    int64_t growth = tree_growth(account, supply);
    if (usage->too_deep || usage->in_flight)
        growth = MAX(growth, volume_growth(account, supply));

    /* The count of writes misses some, so deep in the reserve any busy sandbox is charged. */
    uint64_t caused = interval->written;
    if (volume_deficit(account->volume, supply) > account->volume->reserve[supply] / 2)
        caused = MAX(caused, interval->cpu_microseconds * (FASTEST_BYTES_PER_MS / 1000));
    return add_growth(account->gauges[supply].used, growth, caused);
}

static uint64_t own_bytes(struct account *account, const struct interval *interval)
{
    const struct measurement *current = &account->current, *last = &account->last;
    uint64_t seen = current->usage.bytes;

    /* A tree too deep to walk counts as past the limit, and is charged for all the growth. */
    if (current->usage.too_deep) {
        uint64_t growth = last->taken ? current->level.growth - last->level.growth : 0;
        return MAX(seen, MAX(account->gauges[SUPPLY_BYTES].used, account->limit + 1) + growth);
    }

    /* Many programs pass descriptors, so only those that stay in flight are charged. */
    int64_t missing = volume_growth(account, SUPPLY_BYTES) - tree_growth(account, SUPPLY_BYTES);
    account->unseen = current->usage.in_flight && last->taken
                          ? add_growth(account->unseen, missing, interval->written)
                          : 0;
    return seen + (last->usage.in_flight ? account->unseen : 0);
}

static struct reading read_supply(struct account *account, enum supply supply,
                                  const struct interval *interval)
{
    struct reading reading = {
        .limit = supply == SUPPLY_BYTES ? account->limit : NO_CEILING,
        .by_workload = excess(interval->written, interval->written_by_guest),
        .by_guest = interval->written_by_guest,
        .after_kill = interval->was_killed,
        .shortage = account->current.shortage[supply] && is_short(account, supply),
        .grace = grace(account, supply),
    };
    if (account->mount) {
        reading.used = reading.shortage ? mount_charge(account, supply, interval) : 0;
        return reading;
    }

    reading.used =
        supply == SUPPLY_BYTES ? own_bytes(account, interval) : account->current.usage.of[supply];
    reading.burst.written = interval->burst.written;
    reading.burst.least_gain = supply == SUPPLY_BYTES ? interval->burst.least_gain : 0;
    reading.holds_most =
        interval->holds_most[supply] && reading.used > account->volume->reserve[supply] / 2;
    return reading;
}

static void set_floor(struct account *account, enum supply supply, const struct level *level)
{
    const struct gauge *gauge = &account->gauges[supply];
    account->floor[supply] = gauge->rationed
                                 ? excess(level->free[supply], MAX(gauge_room(gauge), TOLERANCE))
                                 : account->volume->reserve[supply];
}

static struct verdict judge_supply(struct account *account, enum supply supply,
                                   const struct interval *interval)
{
    struct gauge *gauge = &account->gauges[supply];
    struct reading reading = read_supply(account, supply, interval);
    if (gauge->rationed)
        reserve_use_add(account->volume, supply, account->owner,
                        (int64_t)(reading.used - gauge->used));
    reading.out_of_grace = account->out_of_grace[supply] = is_out_of_grace(account, supply);

    enum disk_status status = gauge_update(gauge, reading);
    set_floor(account, supply, &account->current.level);
    return (struct verdict){ .status = status,
                             .supply = supply,
                             .for_reserve = reading.used <= reading.limit,
                             .barred = reading.out_of_grace,
                             .mount = account->mount };
}

struct verdict account_judge(struct account *account, const struct interval *interval)
{
    struct verdict worst = { STATUS_FITS };
    account->doubtful = account->current.usage.in_flight && !account->last.usage.in_flight;
    each_supply (supply) {
        struct verdict verdict = judge_supply(account, supply, interval);
        if (verdict.status > worst.status)
            worst = verdict;
    }
    account->last = account->current;
    return worst;
}

bool account_is_outdated(const struct account *account)
{
    bool quotas_changed = !account->mount && account->last.taken == account->exempt;
    bool outdated = account->doubtful || quotas_changed;
    each_supply (supply)
        outdated |= account->gauges[supply].rationed != is_short(account, supply) ||
                    account->out_of_grace[supply] != is_out_of_grace(account, supply);
    return outdated;
}

bool account_is_short(const struct account *account)
{
    return is_short(account, SUPPLY_BYTES) || is_short(account, SUPPLY_INODES);
}

bool account_is_below_floor(const struct account *account)
{
    bool below = false;
    each_supply (supply)
        below |= is_short(account, supply) &&
                 account->volume->level.free[supply] < account->floor[supply];
    return below;
}

void account_lower_floor(struct account *account)
{
    each_supply (supply)
        set_floor(account, supply, &account->volume->level);
}

uint64_t account_room(const struct account *account)
{
    return account->exempt ? NO_CEILING : gauge_room(&account->gauges[SUPPLY_BYTES]);
}

static bool is_tight(const struct account *account)
{
    bool tight = false;
    each_supply (supply)
        tight |= account->gauges[supply].rationed || account->gauges[supply].tolerated;
    return tight;
}

/* Half of the room, so that the walk can end before the sandbox has to be frozen. */
uint64_t account_stride(const struct account *account)
{
    return is_tight(account) ? TOLERANCE : account_room(account) / 2;
}

uint64_t account_credit(const struct account *account)
{
    return account_room(account) +
           (is_tight(account) ? TOLERANCE : MAX(GRACE, account->limit / LIMIT_SLACK_DIVISOR));
}
