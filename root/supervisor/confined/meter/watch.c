#include "root/supervisor/confined/meter/watch.h"

#include <sys/eventfd.h>
#include <sys/param.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/thread.h"
#include "root/fs/freezer.h"
#include "root/supervisor/confined/meter/activity.h"
#include "root/supervisor/confined/meter/enforce.h"

#define IDLE_PERIOD_MS 1000
/* The samples miss some growth, so a sandbox that runs is measured this often regardless. */
#define ROUTINE_MS 60000
#define CHECKPOINTS_WAIT_MS 30000

enum phase { PHASE_RESTING, PHASE_MEASURING, PHASE_ENFORCING };

struct watch {
    const struct meter *meter;
    struct registration registration;
    struct subject sandbox;
    json_t *mounts;

    struct activity activity;
    struct level sampled; /* the sums over its volumes, at the last sample */
    /* At the starts of the last measurement, of the one under way, and of the hold. */
    struct tally at_last, at_current, at_hold;
    struct burst burst; /* as it last ran before the measurement under way */

    enum phase phase;
    atomic_bool in_thread;
    struct freeze whole, workload;
    bool held_throughout; /* the measurement under way */
    int64_t took, not_before, routine;
    struct verdict verdict, before;
    bool judged;

    size_t count;
    struct account accounts[]; /* its own files, and then its mounts */
};

#define each_account(it, watch)                                                                    \
    for (typeof(&(watch)->accounts[0]) it = (watch)->accounts;                                     \
         (it) < (watch)->accounts + (watch)->count; (it)++)

static uint64_t least(const struct watch *watch, uint64_t (*amount)(const struct account *))
{
    uint64_t found = NO_CEILING;
    each_account (account, watch) {
        uint64_t own = amount(account);
        found = MIN(found, own);
    }
    return found;
}

static bool any(const struct watch *watch, bool (*test)(const struct account *))
{
    bool found = false;
    each_account (account, watch)
        found |= test(account);
    return found;
}

static struct level sum_levels(const struct watch *watch)
{
    struct level sum = { 0 };
    each_account (account, watch) {
        sum.growth += account->volume->level.growth;
        sum.changes += account->volume->level.changes;
    }
    return sum;
}

static void lower_floors(struct watch *watch)
{
    each_account (account, watch)
        account_lower_floor(account);
}

static uint64_t written_since(const struct watch *watch, const struct tally *then)
{
    return watch->activity.tally.written - then->written;
}

static void add_mount(struct watch *watch, int index, const json_t *mount)
{
    const struct registration *registration = &watch->registration;
    struct error err;
    int folder = monitor_open_mount(registration->subtree, index, &err);
    if (folder < 0)
        log_warn("what %s writes to %s is not metered: %s", registration->sandbox,
                 json_get_text(mount, "source"), err.text);
    else
        watch->accounts[watch->count++] =
            account_of_mount(index, folder, registration->owner, json_get_text(mount, "path"));
}

struct watch *watch_begin(const struct meter *meter, const struct registration *registration)
{
    json_t *mounts = registry_mounts(registration->sandbox);
    struct watch *watch =
        xzalloc(sizeof(*watch) + (1 + json_array_size(mounts)) * sizeof(watch->accounts[0]));
    watch->meter = meter;
    watch->registration = *registration;
    watch->sandbox = (struct subject){ meter->cgroups, watch->registration.subtree };
    watch->mounts = mounts;

    watch->accounts[watch->count++] =
        account_of_files(meter->state->fd, watch->registration.owner, registration->limit);
    for (size_t i = 0; i < json_array_size(mounts); i++)
        add_mount(watch, (int)i, json_array_get(mounts, i));

    watch->activity = activity_begin(&watch->sandbox);
    watch->sampled = sum_levels(watch);
    return watch;
}

static struct burst read_burst(const struct watch *watch)
{
    const struct meter *meter = watch->meter;
    uint64_t own = rate_now(&watch->activity.writing), of_all = 0;
    for (size_t i = 0; own > 0 && i < meter->count; i++)
        of_all += rate_now(&meter->sandboxes[i].watch->activity.writing);
    return (struct burst){ own, excess(rate_now(&meter->state->filling), excess(of_all, own)) };
}

static bool is_held(const struct watch *watch)
{
    return watch->workload.subtree;
}

/* Two freezes, because the guest writes too, but must thaw first to be told the verdict. */
static void hold(struct watch *watch)
{
    if (is_held(watch))
        return;
    const struct subject *sandbox = &watch->sandbox;
    freezer_hold_at_once(&watch->whole, sandbox->cgroups, sandbox->subtree, FREEZE_SANDBOX);
    freezer_hold_at_once(&watch->workload, sandbox->cgroups, sandbox->subtree, FREEZE_WORKLOAD);
    watch->at_hold = watch->activity.tally;
    watch->burst = read_burst(watch);
}

static void release(struct watch *watch)
{
    freezer_release(&watch->workload);
    freezer_release(&watch->whole);
}

bool watch_end(struct watch *watch)
{
    watch->sandbox.abandoned = true;
    if (watch->in_thread)
        return false;

    release(watch);
    each_account (account, watch)
        account_close(account, written_since(watch, &watch->at_last));
    json_decref(watch->mounts);
    free(watch);
    return true;
}

static bool sample_is_due(const struct watch *watch, struct level now)
{
    if (now.changes == watch->sampled.changes || (watch->count == 1 && watch->accounts[0].exempt))
        return false;

    bool active = activity_is_recent(&watch->activity);
    return any(watch, account_is_below_floor) || watch->verdict.status != STATUS_FITS ||
           now.growth - watch->sampled.growth > (active ? TOLERANCE : least(watch, account_room)) ||
           clock_ms() >= watch->activity.sampled_at + (active ? METER_PERIOD_MS : IDLE_PERIOD_MS);
}

static void take_sample(struct watch *watch)
{
    struct level now = sum_levels(watch);
    if (!sample_is_due(watch, now))
        return;

    activity_sample(&watch->activity, &watch->sandbox, now.growth - watch->sampled.growth);
    watch->sampled = now;
    if (!activity_is_recent(&watch->activity))
        lower_floors(watch);
}

static bool must_wait(const struct watch *watch)
{
    return written_since(watch, &watch->at_last) > least(watch, account_credit) ||
           (activity_is_recent(&watch->activity) && any(watch, account_is_below_floor));
}

/* A freeze waits for the end of a system call, and one write can be of gigabytes. */
static const struct account *find_overrun(const struct watch *watch)
{
    if (!is_held(watch) || written_since(watch, &watch->at_hold) <= GRACE)
        return NULL;
    each_account (account, watch) {
        if (!account->exempt && volume_deficit(account->volume, SUPPLY_BYTES) > GRACE &&
            account->volume->level.growth - account->current.level.growth > GRACE)
            return account;
    }
    return NULL;
}

static bool was_killed(const struct watch *watch)
{
    return watch->verdict.status == STATUS_STILL_GROWS;
}

static bool measurement_is_due(const struct watch *watch)
{
    if (!watch->judged || was_killed(watch) || is_held(watch))
        return true;
    if (clock_ms() < watch->not_before)
        return false;
    if (any(watch, account_is_outdated))
        return true;
    if (watch->activity.tally.runs == watch->at_last.runs)
        return false;

    return watch->verdict.status != STATUS_FITS || clock_ms() > watch->routine ||
           written_since(watch, &watch->at_last) > least(watch, account_stride) ||
           watch->activity.tally.growth - watch->at_last.growth > least(watch, account_room);
}

static void run_phase(struct watch *watch)
{
    const struct meter *meter = watch->meter;

    if (watch->phase == PHASE_ENFORCING) {
        enforce(&watch->registration, watch->verdict, watch->before);
    } else {
        int64_t began = clock_ms();
        each_account (account, watch)
            account_measure(account, &watch->sandbox);
        watch->took = clock_ms() - began;
    }
    watch->in_thread = false;
    eventfd_write(meter->finished, 1);
}

static void *run_phase_apart(void *watch)
{
    run_phase(watch);
    return NULL;
}

static void enter_phase(struct watch *watch, enum phase phase)
{
    watch->phase = phase;
    watch->in_thread = true;
    if (thread_start(run_phase_apart, watch, &(struct error){ 0 }) < 0)
        run_phase(watch);
}

static void note_beginning(struct watch *watch)
{
    watch->at_current = watch->activity.tally;
    if (!is_held(watch))
        watch->burst = read_burst(watch);
    watch->held_throughout = is_held(watch);
    watch->sandbox.abandoned = false;
    each_account (account, watch)
        account_begin(account);
}

static void begin_measuring(struct watch *watch)
{
    note_beginning(watch);
    enter_phase(watch, PHASE_MEASURING);
}

/* False while another sandbox has not been measured in this shortage: it may hold anything. */
static bool holds_most(const struct watch *watch, enum supply supply)
{
    const struct meter *meter = watch->meter;
    if (!volume_is_short(meter->state, supply))
        return false;

    for (size_t i = 0; i < meter->count; i++) {
        const struct account *other = &meter->sandboxes[i].watch->accounts[0];
        const struct gauge *gauge = &other->gauges[supply];
        if (other != watch->accounts && !other->exempt &&
            (!gauge->rationed || gauge->used > watch->accounts[0].current.usage.of[supply]))
            return false;
    }
    return true;
}

static struct verdict judge(struct watch *watch)
{
    const struct tally *now = &watch->at_current, *last = &watch->at_last;
    const struct interval interval = {
        .cpu_microseconds = now->cpu_microseconds - last->cpu_microseconds,
        .written = now->written - last->written,
        .written_by_guest = watch->activity.tally.written_by_guest - last->written_by_guest,
        .burst = watch->burst,
        .was_killed = was_killed(watch),
        .holds_most = { holds_most(watch, SUPPLY_BYTES), holds_most(watch, SUPPLY_INODES) },
    };
    struct verdict worst = { STATUS_FITS };
    each_account (account, watch) {
        struct verdict verdict = account_judge(account, &interval);
        if (verdict.status > worst.status)
            worst = verdict;
    }
    watch->at_last = watch->at_current;
    if (watch->held_throughout)
        lower_floors(watch);

    /* A tree that is slow to walk is walked less often. */
    watch->not_before = clock_ms() + MAX(3 * watch->took, METER_PERIOD_MS / 4);
    watch->routine = clock_ms() + MAX(ROUTINE_MS, 1000 * watch->took);
    return worst;
}

static bool is_news(struct verdict now, struct verdict before)
{
    return now.status == STATUS_STILL_GROWS ||
           (now.status == STATUS_FITS) != (before.status == STATUS_FITS) ||
           now.supply != before.supply || now.for_reserve != before.for_reserve ||
           now.barred != before.barred || now.mount != before.mount;
}

static void pass_verdict(struct watch *watch, struct verdict verdict)
{
    /* After a kill, writes stay barred until it fits, or each command could add TOLERANCE. */
    if (verdict.status != STATUS_FITS)
        verdict.barred |= verdict.status == STATUS_STILL_GROWS || watch->verdict.barred;
    bool enforces = !watch->judged || is_news(verdict, watch->verdict);
    watch->before = watch->verdict;
    watch->verdict = verdict;
    watch->judged = true;

    if (enforces) {
        if (was_killed(watch))
            hold(watch);
        freezer_release(&watch->whole);
        enter_phase(watch, PHASE_ENFORCING);
        return;
    }
    watch->phase = PHASE_RESTING;
    /* A walk that began before the freeze has missed something, so another may have to follow. */
    if (watch->held_throughout || !must_wait(watch))
        release(watch);
}

/* The background worker is dropping checkpoints, and that may end the shortage. */
static bool room_is_coming(const struct volume *state)
{
    return state->short_since && clock_ms() < state->short_since + CHECKPOINTS_WAIT_MS &&
           monitor_ask(MONITOR_FIND_CHECKPOINTS, NULL).found;
}

static void follow_measurement(struct watch *watch)
{
    const struct account *overrun = find_overrun(watch);
    if (overrun)
        watch->sandbox.abandoned = true;
    if (watch->in_thread)
        return;

    if (overrun)
        pass_verdict(watch, (struct verdict){ .status = STATUS_STILL_GROWS,
                                              .for_reserve = true,
                                              .mount = overrun->mount });
    else if (watch->sandbox.abandoned)
        begin_measuring(watch);
    else if (!room_is_coming(watch->meter->state))
        pass_verdict(watch, judge(watch));
}

static void finish_enforcing(struct watch *watch)
{
    watch->phase = PHASE_RESTING;
    release(watch);

    /* Killed processes must run to exit, so their last writes must not cause another freeze. */
    if (was_killed(watch)) {
        watch->at_last = watch->activity.tally;
        lower_floors(watch);
    }
}

/* A walk takes a process, which would slow a run of starts. The next walk corrects the error. */
static bool passes_for_empty(const struct watch *watch)
{
    const struct tally *raw = &watch->activity.raw;
    uint64_t at_most = MAX(watch->meter->recent_growth, raw->written + raw->written_by_guest);
    return watch->registration.is_new && !any(watch, account_is_short) &&
           at_most < MIN(GRACE, watch->registration.limit / LIMIT_SLACK_DIVISOR);
}

static int64_t delay(const struct watch *watch)
{
    uint64_t credit = excess(least(watch, account_credit), written_since(watch, &watch->at_last));
    int64_t delay = METER_PERIOD_MS;
    each_account (account, watch) {
        int64_t own = account->exempt ? delay : volume_delay(account->volume, credit);
        delay = MIN(delay, own);
    }
    return delay;
}

int64_t watch_update(struct watch *watch)
{
    /* Quotas can be turned off while a sandbox runs. */
    watch->accounts[0].exempt = watch->registration.project && watch->meter->has_quotas;

    if (!watch->judged && watch->phase == PHASE_RESTING && passes_for_empty(watch)) {
        note_beginning(watch);
        pass_verdict(watch, judge(watch));
    }

    take_sample(watch);
    if (watch->phase == PHASE_MEASURING)
        follow_measurement(watch);
    else if (watch->phase == PHASE_ENFORCING && !watch->in_thread)
        finish_enforcing(watch);

    if (must_wait(watch))
        hold(watch);
    if (watch->phase == PHASE_RESTING && measurement_is_due(watch))
        begin_measuring(watch);
    return delay(watch);
}
