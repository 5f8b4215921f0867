#include "guest/journal/listing.h"

#include "guest/journal/large_files.h"
#include "guest/journal/mounts.h"
#include "guest/journal/view.h"
#include "proto/frame.h"

#define ESTIMATE_PATH_LIMIT 1024
/* A file in a tree that was written so lately may have been written through its new name. */
#define LATELY_SECONDS 3600

struct lister {
    const struct listing *listing;
    struct view now, base;
    const char *top;
    bool is_tree, base_has_folder; /* of `top` */
    bool met_written_link, has_waited;
};

static void lister_close(struct lister *lister)
{
    view_close(&lister->now);
    view_close(&lister->base);
}

static int look_at_base(struct lister *lister, const char *path, struct sighting *base,
                        struct error *err)
{
    *base = (struct sighting){ .path = path };
    if (lister->base.dir == -1 || mounts_kind(path) != MOUNT_OWN)
        return 0;
    return view_look(&lister->base, path, base, err);
}

/* Ends the walk at the first file, with ESRCH if the base has the same. */
static int compare_first_file(const struct sighting *now, void *lister, struct error *err)
{
    struct sighting base;
    if (S_ISDIR(now->version.mode))
        return 1;
    if (look_at_base(lister, now->path, &base, err) < 0)
        return error_result(err);
    return base.version.mode && stats_agree(&now->info, &base.info) ? -ESRCH : -EEXIST;
}

/*
 * Any change beneath a folder copies it up, which gives it a new ctime. But another folder that has
 * been moved to its path may have the same times, and only a file's number tells the two apart.
 */
static bool is_untouched_folder(struct lister *lister, const struct sighting *now,
                                const struct sighting *base)
{
    owned_view struct view view = view_of_workspace();
    return S_ISDIR(base->version.mode) && stats_agree(&now->info, &base->info) &&
           view_walk(&view, now->path, 0, compare_first_file, lister, &(struct error){ 0 }) ==
               -ESRCH;
}

/* Without a store, a path that the save does not list is as the base has it. */
static bool can_skip(struct lister *lister, const struct sighting *now, const struct sighting *base)
{
    return lister->listing->no_store && !mounts_any() && is_untouched_folder(lister, now, base);
}

/* The second look finds a change that came before the watches did. */
static bool watch_and_skip(struct lister *lister, const struct sighting *now,
                           const struct sighting *base)
{
    struct sighting again;
    struct error ignored;
    return can_skip(lister, now, base) && view_watch(now->path, &ignored) == 0 &&
           view_look(&lister->now, now->path, &again, &ignored) == 0 &&
           stats_agree(&again.info, &base->info);
}

static bool is_linked(const struct sighting *sighting)
{
    return S_ISREG(sighting->version.mode) && sighting->info.st_nlink > 1;
}

/* Without a stamp, the host would fetch a large file again for each of its names. */
static int await_stamp(struct lister *lister, struct sighting *now, struct error *err)
{
    if (!is_linked(now) || now->version.stamp || now->version.size < FRAME_DATA_LIMIT ||
        lister->has_waited)
        return 0;
    lister->has_waited = true;
    sleep_ms(CLOCK_TICK_MS);

    struct sighting again;
    if (view_look(&lister->now, now->path, &again, err) < 0)
        return error_result(err);
    if (is_linked(&again))
        *now = again;
    return 0;
}

static int emit(struct lister *lister, struct sighting now, const struct sighting *base,
                uint32_t flags, struct error *err)
{
    if (await_stamp(lister, &now, err) < 0)
        return error_result(err);

    const struct listing *listing = lister->listing;
    struct history_record record = { now.path, flags, now.version, base->version };
    unsigned marks = path_set_marks(listing->dirty, now.path);

    /* Bringing back what is gone overwrites nothing. */
    if (!listing->by_host && (marks & MARK_HOST) && record.now.mode &&
        mounts_kind(now.path) == MOUNT_HOST)
        record.flags |= HISTORY_MAYBE_HOST;
    if (now.left_out || (!*now.path && record.now.state != HISTORY_READABLE))
        record.flags = HISTORY_LEFT_OUT;

    if (record.base.mode && !S_ISDIR(record.base.mode) && stats_agree(&now.info, &base->info)) {
        record.now.stamp = record.base.stamp = record.base.stamp ?: record.now.stamp;
        return listing->sink(&record, listing->context, err);
    }

    if (marks & MARK_UNSTAMPED)
        record.now.stamp = now.version.stamp = 0;
    if (large_files_put_off(&lister->now, &now, listing->thorough)) {
        record.now.state = HISTORY_BUSY;
        record.now.stamp = 0;
    }
    return listing->sink(&record, listing->context, err);
}

static int list_present(const struct sighting *now, void *context, struct error *err)
{
    struct lister *lister = context;
    struct sighting base;
    if (look_at_base(lister, now->path, &base, err) < 0)
        return error_result(err);

    bool is_top = strcmp(now->path, lister->top) == 0;
    if (is_top)
        lister->base_has_folder = S_ISDIR(base.version.mode);
    if (is_linked(now) && !stats_agree(&now->info, &base.info) &&
        (is_top || time(NULL) - now->info.st_mtime < LATELY_SECONDS))
        lister->met_written_link = true;

    bool descends = lister->is_tree && !watch_and_skip(lister, now, &base);
    return emit(lister, *now, &base, is_top && descends ? HISTORY_TREE : 0, err) ?: descends;
}

/* Gets what the base has. */
static int list_deleted(const struct sighting *base, void *context, struct error *err)
{
    struct lister *lister = context;
    struct sighting now;
    if (base->left_out || mounts_kind(base->path) != MOUNT_OWN)
        return 0;
    if (view_look(&lister->now, base->path, &now, err) < 0)
        return error_result(err);
    if (now.left_out)
        return 0;
    if (S_ISDIR(now.version.mode))
        return now.version.state == HISTORY_READABLE && !can_skip(lister, &now, base);
    if (!now.version.mode && strcmp(base->path, lister->top) != 0 &&
        emit(lister, now, base, 0, err) < 0)
        return error_result(err);
    return 1;
}

/* A write through one name of a file makes no event for its other names. */
static int list_other_name(const struct sighting *now, void *context, struct error *err)
{
    struct lister *lister = context;
    struct sighting base;
    unsigned marks = path_set_marks(lister->listing->dirty, now->path);
    if (marks & MARK_TREE)
        return 0;
    if (marks || !is_linked(now))
        return 1;
    if (look_at_base(lister, now->path, &base, err) < 0)
        return error_result(err);
    return stats_agree(&now->info, &base.info) ? 0 : emit(lister, *now, &base, 0, err);
}

static int list_top(struct lister *lister, const char *top, struct error *err)
{
    lister->top = top;
    lister->is_tree = path_set_marks(lister->listing->dirty, top) & MARK_TREE;
    lister->base_has_folder = false;
    if (lister->is_tree && mounts_any())
        mounts_load();

    /* The walk borrows its view's folder, so it cannot share a view with its visitor. */
    owned_view struct view now = view_of_workspace(), base = view_of_base();
    if (view_walk(&now, top, VIEW_WATCH, list_present, lister, err) < 0)
        return error_result(err);
    if (lister->is_tree && lister->base_has_folder)
        return view_walk(&base, top, 0, list_deleted, lister, err);
    return 0;
}

int listing_run(const struct listing *listing, struct error *err)
{
    owned_by(lister_close) struct lister lister = { listing, view_of_workspace(), view_of_base() };
    owned_mem const char **tops = path_set_tops(listing->dirty);

    /* An event may come from a folder that has been moved since, or has become generated. */
    for (const char **top = tops; *top; top++) {
        int covered = view_covers(&lister.now, *top, err);
        if (covered < 0 || (covered && list_top(&lister, *top, err) < 0))
            return error_result(err);
    }

    owned_view struct view now = view_of_workspace();
    return lister.met_written_link ? view_walk(&now, "", 0, list_other_name, &lister, err) : 0;
}

struct estimate {
    int64_t paths, bytes;
    bool is_tree;
};

static int count(const struct sighting *sighting, void *context, struct error *err)
{
    struct estimate *estimate = context;
    estimate->paths++;
    estimate->bytes += (int64_t)(sighting->version.size < GIB ? sighting->version.size : GIB);
    return estimate->paths < ESTIMATE_PATH_LIMIT ? estimate->is_tree
                                                 : error_set(err, E2BIG, "enough");
}

json_t *listing_estimate(const struct path_set *dirty)
{
    owned_view struct view view = view_of_workspace();
    struct estimate estimate = { 0 };

    const char *path;
    json_t *marks;
    json_object_foreach (dirty->marks, path, marks) {
        estimate.is_tree = (json_integer_value(marks) & (MARK_TREE | MARK_SUSPECTED)) == MARK_TREE;
        if (view_walk(&view, path, 0, count, &estimate, &(struct error){ 0 }) < 0)
            break;
    }
    return json_pack("{sI sI}", "paths", (json_int_t)estimate.paths, "bytes",
                     (json_int_t)estimate.bytes);
}

bool listing_workspace_is_untouched(void)
{
    struct stat now, base;
    const struct view view = view_of_base();
    if (mounts_any_of_host())
        return false;
    if (view.dir != -1)
        return lstat(JOURNAL_TOP, &now) == 0 && fstat(view.dir, &base) == 0 &&
               stats_agree(&now, &base);

    owned_dir DIR *top = dir_open(AT_FDCWD, JOURNAL_TOP);
    return top && !dir_next(top);
}
