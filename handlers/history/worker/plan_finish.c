#include "handlers/history/worker/plan_finish.h"

#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/text.h"

static const struct saved_version nothing;

static int compare_paths(const void *first, const void *second)
{
    return strcmp(((const struct plan_step *)first)->path,
                  ((const struct plan_step *)second)->path);
}

static void sort_steps(struct plan *plan)
{
    size_t kept = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->steps[i].dropped)
            plan_step_free(&plan->steps[i]);
        else
            plan->steps[kept++] = plan->steps[i];
    }
    plan->count = kept;
    if (kept)
        qsort(plan->steps, kept, sizeof(*plan->steps), compare_paths);
}

/* Among the first `count` steps, which are sorted. */
static struct plan_step *find_step(const struct plan *plan, size_t count, char *path)
{
    return bsearch(&(struct plan_step){ .path = path }, plan->steps, count, sizeof(*plan->steps),
                   compare_paths);
}

/* The folder comes back as it last was. If a file has its name, the guest refuses. */
static int keep_folder(struct plan *plan, size_t sorted, char *path, struct error *err)
{
    struct plan_step *step = find_step(plan, sorted, path);
    if (step) {
        step->dropped |= S_ISDIR(step->now.mode) && !step->wanted.mode;
        return 0;
    }

    struct saved_version now;
    int seen = history_current(plan->history, path, &now, err);
    if (seen <= 0 || now.mode)
        return seen;

    owned_entry struct history_entry entry = { 0 };
    struct history_change last = { 0 };
    if (plan_last_change(plan, path, 0, false, &entry, &last, err) < 0)
        return error_result(err);
    struct saved_version wanted = { .mode = S_IFDIR | 0755 };
    if (S_ISDIR(last.before.mode) && last.before.state == CONTENT_SAVED)
        wanted = last.before;
    return plan_add_step(plan, path, &nothing, &wanted, 0, err);
}

static int keep_folders(struct plan *plan, struct error *err)
{
    json_auto_t *kept = json_object();
    for (size_t i = 0, sorted = plan->count; i < sorted; i++) {
        if (!plan->steps[i].wanted.mode || version_is_generated(&plan->steps[i].wanted))
            continue;

        owned_mem char *folder = xstrdup(plan->steps[i].path);
        for (char *slash; (slash = strrchr(folder, '/'));) {
            *slash = '\0';
            if (json_object_get(kept, folder))
                break;
            json_object_set_new_nocheck(kept, folder, json_true());
            if (keep_folder(plan, sorted, folder, err) < 0)
                return error_result(err);
        }
    }
    return 0;
}

/* How many names both paths end with. */
static size_t common_ending(const char *first, const char *second)
{
    size_t names = 0, i = strlen(first), j = strlen(second);
    for (; i && j && first[i - 1] == second[j - 1]; i--, j--)
        names += first[i - 1] == '/';
    return names + ((!i || first[i - 1] == '/') && (!j || second[j - 1] == '/'));
}

static bool folder_comes_or_goes(const struct plan *plan, const struct plan_step *step)
{
    const char *slash = strrchr(step->path, '/');
    owned_mem char *path = xstrndup(step->path, slash ? (size_t)(slash - step->path) : 0);
    const struct plan_step *folder = find_step(plan, plan->count, path);
    return folder && S_ISDIR(folder->now.mode) != S_ISDIR(folder->wanted.mode);
}

/*
 * A generated folder that goes is taken for one that is missing if it has the same time, or if it
 * has the same name and the folders around both are renamed.
 */
static struct plan_step *find_renamed(const struct plan *plan, const struct plan_step *missing,
                                      const json_t *going)
{
    struct plan_step *best = NULL;
    size_t best_score = 0, index;
    json_t *number;
    json_array_foreach (going, index, number) {
        struct plan_step *step = &plan->steps[json_integer_value(number)];
        size_t names = common_ending(step->path, missing->path);
        bool same_time = versions_have_same_time(&step->now, &missing->wanted);
        size_t score = 2 * names + same_time;
        if ((step->flags & STEP_GENERATED) && score > best_score &&
            (same_time ||
             (names && folder_comes_or_goes(plan, step) && folder_comes_or_goes(plan, missing)))) {
            best = step;
            best_score = score;
        }
    }
    return best;
}

/* A folder may have got its marker after the history had saved files in it. */
static bool gets_files(const struct plan *plan, const struct plan_step *folder)
{
    const char *rest;
    for (const struct plan_step *step = folder + 1;
         step < plan->steps + plan->count && (rest = text_after(step->path, folder->path));
         step++) {
        if (*rest == '/' && step->wanted.mode)
            return true;
    }
    return false;
}

/* A `source` is a step's number, so a folder that is not found keeps a step, which does nothing. */
static void move_generated(struct plan *plan)
{
    json_auto_t *going = json_array();
    for (size_t i = 0; i < plan->count; i++) {
        if ((plan->steps[i].flags & STEP_GENERATED) && !plan->steps[i].wanted.mode)
            json_array_append_new(going, json_integer((json_int_t)i));
    }

    for (struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!version_is_generated(&step->wanted) || step->now.mode)
            continue;
        struct plan_step *source =
            clock_ms() < plan->deadline ? find_renamed(plan, step, going) : NULL;
        if (source) {
            source->flags = STEP_MOVE_FROM;
            step->flags = STEP_MOVE_TO;
            step->source = (size_t)(source - plan->steps);
        } else {
            plan_leave(plan, step->path, content_state_text(CONTENT_LEFT_OUT));
            if (!gets_files(plan, step))
                step->wanted = nothing;
        }
    }
}

/*
 * What the history has no copy of may be a person's work, if it is in a mount. A generated folder
 * can only be judged once it is known not to move, and by then the steps must keep their numbers.
 */
static void spare_unsaved(struct plan *plan, bool generated)
{
    for (struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->dropped || version_is_generated(&step->now) != generated ||
            !plan_step_destroys_unsaved(step) || !plan_is_in_mount(plan, step->path))
            continue;
        plan_leave(plan, step->path,
                   "it is in a host folder and history has no copy of it; delete it if it should "
                   "go");
        step->wanted = step->now;
        step->flags = 0;
        step->dropped = true;
    }
}

/* Whether the step only brings back the file that was last at its path. */
static int brings_back(const struct plan *plan, const struct plan_step *step, struct error *err)
{
    if (step->now.mode || plan->source != plan->history)
        return 0;
    owned_entry struct history_entry entry = { 0 };
    struct history_change last = { 0 };
    int found = plan_last_change(plan, step->path, 0, false, &entry, &last, err);
    return found <= 0 ? found : versions_have_same_content(&last.before, &step->wanted);
}

static int compare_times(const void *first, const void *second)
{
    const struct timespec *one = &(*(struct plan_step *const *)first)->wanted.mtime,
                          *other = &(*(struct plan_step *const *)second)->wanted.mtime;
    if (one->tv_sec != other->tv_sec)
        return one->tv_sec < other->tv_sec ? -1 : 1;
    return (one->tv_nsec > other->tv_nsec) - (one->tv_nsec < other->tv_nsec);
}

/*
 * Build tools go by times. A file whose content changes must look new to them, and such files keep
 * their order. A file that only comes back keeps its time, so a stale object still looks stale.
 */
static int pick_times(struct plan *plan, struct error *err)
{
    owned_mem struct plan_step **changed = xzalloc((plan->count + 1) * sizeof(struct plan_step *));
    size_t count = 0;
    for (struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        int keeps_time = step->flags & STEP_CONTENT ? brings_back(plan, step, err) : 1;
        if (keeps_time < 0)
            return keeps_time;
        if (!keeps_time)
            changed[count++] = step;
    }

    /* The clock that stamps files, so that nothing written later looks older. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    qsort(changed, count, sizeof(struct plan_step *), compare_times);
    for (size_t i = 0; i < count; i++) {
        long nanoseconds = now.tv_nsec + (long)i;
        changed[i]->wanted.mtime =
            (struct timespec){ now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000 };
    }
    return 0;
}

int plan_finish(struct plan *plan, struct error *err)
{
    spare_unsaved(plan, false);
    sort_steps(plan);
    if (keep_folders(plan, err) < 0)
        return error_result(err);
    sort_steps(plan);
    move_generated(plan);
    spare_unsaved(plan, true);
    return pick_times(plan, err);
}
