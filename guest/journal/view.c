#include "guest/journal/view.h"

#include <limits.h>
#include <stdatomic.h>

#include "guest/journal/mounts.h"
#include "guest/journal/watches.h"
#include "guest/kernel.h"
#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "lib/tree.h"
#include "proto/draft_name.h"
#include "proto/guest.h"

#define NS_PER_SECOND 1000000000
/* FAT keeps times to two seconds. */
#define COARSE_TICK_MS 2000

struct view view_of_workspace(void)
{
    return (struct view){ .dir = AT_FDCWD, .top = JOURNAL_TOP, .folder = -1 };
}

struct view view_of_base(void)
{
    struct stat info;
    bool exists = fstat(GUEST_BASE_FD, &info) == 0 && S_ISDIR(info.st_mode);
    return (struct view){ .dir = exists ? GUEST_BASE_FD : -1, .top = ".", .folder = -1 };
}

void view_close(struct view *view)
{
    free(take_ptr(view->covered));
    free(take_ptr(view->folder_path));
    drop_fd(&view->folder);
}

int view_locate(struct view *view, const char *path, const char **name)
{
    *name = view->top;
    errno = ENOENT;
    if (!*path || view->dir == -1)
        return view->dir;

    size_t size = path_parent_size(path, strlen(path));
    owned_mem char *folder_path = xformat("%s/%.*s", view->top, (int)size, path);
    *name = path + size + (size > 0);
    if (view->folder < 0 || !text_equal(folder_path, view->folder_path)) {
        free(view->folder_path);
        drop_fd(&view->folder);
        view->folder = pathname_open(view->dir, folder_path, O_PATH | O_DIRECTORY, 0);
        view->folder_path = take_ptr(folder_path);
    }
    return view->folder;
}

bool view_is_absence(int code)
{
    return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

bool view_is_passing_failure(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM;
}

static int64_t nanoseconds(struct timespec time)
{
    const int64_t most = INT64_MAX / NS_PER_SECOND - 1;
    int64_t seconds = time.tv_sec > most ? most : time.tv_sec < -most ? -most : time.tv_sec;
    return seconds * NS_PER_SECOND + time.tv_nsec;
}

bool stat_is_racy(const struct stat *info)
{
    int64_t age_ms = wall_clock_us() / 1000 - nanoseconds(info->st_ctim) / 1000000;
    return llabs(age_ms) < (info->st_ctim.tv_nsec ? CLOCK_TICK_MS : COARSE_TICK_MS);
}

/* An overlay numbers folders as it likes, and may put a layer's index in a file's high bits. */
bool stats_agree(const struct stat *one, const struct stat *other)
{
    return one->st_mode == other->st_mode && one->st_size == other->st_size &&
           nanoseconds(one->st_ctim) == nanoseconds(other->st_ctim) &&
           nanoseconds(one->st_mtim) == nanoseconds(other->st_mtim) &&
           (S_ISDIR(one->st_mode) || (uint32_t)one->st_ino == (uint32_t)other->st_ino);
}

static uint64_t stamp_of(const struct stat *info)
{
    /* gVisor gives a file's number to another in its next run, so no stamp may outlast this one. */
    static _Atomic int64_t run;
    if (kernel.stale_link_counts && !run)
        atomic_compare_exchange_strong(&run, &(int64_t){ 0 }, wall_clock_us());

    const int64_t parts[] = { run, (uint32_t)info->st_ino, nanoseconds(info->st_ctim),
                              nanoseconds(info->st_mtim), info->st_size };
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        stamp = (stamp ^ (uint64_t)parts[i]) * 0x9e3779b97f4a7c15U;
        stamp ^= stamp >> 29;
    }
    return stamp ?: 1;
}

static struct history_version version_of(const struct stat *info)
{
    return (struct history_version){
        .mode = info->st_mode,
        .uid = info->st_uid,
        .gid = info->st_gid,
        .mtime = nanoseconds(info->st_mtim),
    };
}

struct history_version version_of_file(const struct stat *info)
{
    if (!S_ISREG(info->st_mode) && !S_ISLNK(info->st_mode))
        return (struct history_version){ 0 };

    struct history_version version = version_of(info);
    version.size = (uint64_t)info->st_size;
    version.stamp = stat_is_racy(info) ? 0 : stamp_of(info);
    return version;
}

static bool holds_marker(int folder)
{
    for (const char *const *marker = history_generated_markers; *marker; marker++) {
        struct stat info;
        if (fstatat(folder, *marker, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(info.st_mode))
            return true;
    }
    return false;
}

/* Returns an enum history_state, or -1 with errno set. */
static int folder_state(struct tree_walk *walk, const char *path, unsigned flags)
{
    if (*path && history_is_generated_name(walk->name))
        return HISTORY_GENERATED;
    if (strlen(path) + 1 + NAME_MAX > HISTORY_PATH_LIMIT)
        return HISTORY_UNREADABLE;

    int folder = walk_open_searchable(walk);
    if (folder < 0 && (view_is_absence(errno) || view_is_passing_failure(errno)))
        return -1;
    if (folder < 0) {
        watches_note_unreadable();
        return HISTORY_UNREADABLE;
    }

    if (flags & VIEW_WATCH)
        watches_add_folder(folder, path);
    if (!*path || !holds_marker(folder))
        return HISTORY_READABLE;
    if (flags & VIEW_WATCH)
        watches_narrow(folder, path);
    return HISTORY_GENERATED;
}

/* Returns -1 with errno set if the entry could not be looked at. */
static int sight(struct tree_walk *walk, unsigned flags, struct sighting *sighting)
{
    if (is_draft_name(walk->name))
        return 0;

    sighting->info = walk->info;
    if (walk->step == WALK_FILE) {
        sighting->version = version_of_file(&walk->info);
        if ((flags & VIEW_WATCH) && S_ISREG(walk->info.st_mode) && walk->info.st_nlink > 1)
            watches_add_linked_file(walk->parent, walk->name, sighting->path);
        return 0;
    }

    int state = folder_state(walk, sighting->path, flags);
    if (state < 0)
        return -1;
    sighting->version = version_of(&walk->info);
    sighting->version.state = (uint32_t)state;
    return 0;
}

/* What cannot be looked at is left out, because it must not pass for deleted. */
static int take_failure(struct sighting *sighting, struct error *err)
{
    if (view_is_passing_failure(errno))
        return error_errno(err, "read " JOURNAL_TOP "/%.200s", sighting->path);
    *sighting = (struct sighting){ sighting->path, .left_out = !view_is_absence(errno) };
    if (sighting->left_out)
        watches_note_unreadable();
    return 0;
}

static bool is_readable_folder(const struct sighting *sighting)
{
    return S_ISDIR(sighting->version.mode) && sighting->version.state == HISTORY_READABLE;
}

int view_walk(struct view *view, const char *top, unsigned flags, sighting_visitor *visit,
              void *context, struct error *err)
{
    if ((flags & VIEW_WATCH) && !*top)
        watches_add_root();

    const char *name;
    int parent = view_locate(view, top, &name);
    if (parent == -1) {
        struct sighting nothing = { .path = top };
        int status = take_failure(&nothing, err) ?: visit(&nothing, context, err);
        return status < 0 ? status : 0;
    }

    bool folders_only = flags & VIEW_FOLDERS_ONLY;
    owned_walk struct tree_walk walk = walk_begin(parent, name, folders_only ? WALK_TYPES_ONLY : 0);
    for (int more, steps = 0; (more = walk_next(&walk)) != 0; steps++) {
        if (more > 0 && (walk.step == WALK_LEAVE || (folders_only && walk.step == WALK_FILE)))
            continue;

        int failure = errno;
        owned_mem char *path = path_join_name(top, walk.path.data + (walk.path.size > 0));
        struct sighting sighting = { path, .left_out = mounts_kind(path) == MOUNT_READ_ONLY };
        errno = failure;
        if (!sighting.left_out && (more < 0 || sight(&walk, flags, &sighting) < 0) &&
            take_failure(&sighting, err) < 0)
            return error_result(err);

        bool is_of_note = steps == 0 || sighting.version.mode || sighting.left_out;
        int status = is_of_note ? visit(&sighting, context, err) : 0;
        if (status < 0)
            return status;
        if (status == 0 || !is_readable_folder(&sighting))
            walk_skip(&walk);
    }
    return 0;
}

static int keep_sighting(const struct sighting *sighting, void *kept, struct error *err)
{
    (void)err;
    *(struct sighting *)kept = *sighting;
    return 0;
}

int view_look(struct view *view, const char *path, struct sighting *sighting, struct error *err)
{
    *sighting = (struct sighting){ 0 };
    int status = view_walk(view, path, 0, keep_sighting, sighting, err);
    sighting->path = path;
    return status;
}

int view_covers(struct view *view, const char *path, struct error *err)
{
    for (size_t size = strlen(path); (size = path_parent_size(path, size)) > 0;) {
        owned_mem char *folder = xstrndup(path, size);
        struct sighting sighting;
        if (view->covered && path_is_in(view->covered, folder))
            break;
        if (view_look(view, folder, &sighting, err) < 0)
            return error_result(err);
        if (!is_readable_folder(&sighting))
            return 0;
    }
    free(view->covered);
    view->covered = xstrndup(path, path_parent_size(path, strlen(path)));
    return 1;
}

static int go_on(const struct sighting *sighting, void *context, struct error *err)
{
    (void)sighting;
    (void)context;
    (void)err;
    return 1;
}

int view_watch(const char *top, struct error *err)
{
    owned_view struct view view = view_of_workspace();
    return view_walk(&view, top, VIEW_WATCH | VIEW_FOLDERS_ONLY, go_on, NULL, err);
}
