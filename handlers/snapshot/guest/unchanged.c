/*
 * Tells the host that no file has changed since a snapshot, so that `checkpoints` need not freeze
 * the sandbox and compare. Any doubt counts as a change.
 *
 * Only the folders of the overlay's upper layer are watched. A change anywhere else first copies
 * its folder to that layer, which a second watch sees there. Events wait in the kernel's queue, so
 * no thread reads them.
 */
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "guest/spool.h"
#include "guest/task.h"
#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "lib/tree.h"
#include "proto/draft_name.h"
#include "proto/guest.h"
#include "proto/supervisor.h"

/* A write through a mapping shows only as the file's closing. */
#define ANY_CHANGE                                                                                 \
    (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_EXCL_UNLINK)
#define COPY_UP (IN_CREATE | IN_MOVED_TO)

guest_handler guest_unchanged;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int events = -1;
static int64_t mark;                    /* counts the times that the watches were set */
static char snapshot[SNAPSHOT_ID_SIZE]; /* what the files matched some time after that, or "" */

static bool is_change(const struct inotify_event *event)
{
    return event->len == 0 ||
           !(is_draft_name(event->name) || text_after(event->name, SPOOL_PREFIX));
}

/* Reads what is in the queue now, however busy the sandbox is. Returns whether any is a change. */
static bool take_events(void)
{
    _Alignas(struct inotify_event) char bytes[16 * KIB];
    int waiting = 0;
    bool changed = ioctl(events, FIONREAD, &waiting) < 0;

    for (ssize_t size; waiting > 0; waiting -= (int)size) {
        if ((size = read(events, bytes, sizeof(bytes))) <= 0)
            return true;
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const void *)(bytes + at);
            changed |= is_change(event);
            at += (ssize_t)(sizeof(*event) + event->len);
        }
    }
    return changed;
}

static bool watch(int folder, uint32_t mask)
{
    owned_mem char *path = xformat("/proc/self/fd/%d", folder);
    return inotify_add_watch(events, path, mask) >= 0;
}

/* Before the walk lists it, so that a new folder is either listed or reported. */
static bool watch_folder(struct tree_walk *walk, dev_t overlay)
{
    struct stat info;
    const char *path = walk->depth > 0 ? walk->path.data : "/";
    owned_fd int folder = pathname_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    if (folder < 0 || fstat(folder, &info) < 0)
        return false;
    if (info.st_dev != overlay) {
        walk_skip(walk);
        return true;
    }

    /* The overlay counts one link for each folder that lower layers add to. */
    return watch(folder, ANY_CHANGE) && (info.st_nlink > 1 || watch(walk_open(walk), COPY_UP));
}

static bool watch_upper_layer(void)
{
    struct stat root;
    if (stat("/", &root) < 0)
        return false;

    /* The workspace's history and the sandbox's own programs need watches too. */
    uint64_t allowed = file_number(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", "") / 3;
    owned_walk struct tree_walk walk = walk_begin(GUEST_UPPER_FD, ".", WALK_TYPES_ONLY);
    int more;
    while ((more = walk_next(&walk)) > 0) {
        if (walk.step == WALK_ENTER && (allowed-- == 0 || !watch_folder(&walk, root.st_dev)))
            return false;
    }
    return more == 0;
}

/* core/snapshot/checkpoints.c has the other side. */
int guest_unchanged(struct task *task, json_t *result, struct error *err)
{
    (void)err;
    const char *given = json_get_text(task->arguments, "snapshot") ?: "";
    int64_t given_mark = json_get_integer(task->arguments, "mark");

    hold_mutex(&mutex);
    if (given_mark) {
        if (given_mark == mark)
            snprintf(snapshot, sizeof(snapshot), "%s", given);
        return 0;
    }
    if (!take_events() && snapshot[0] && text_equal(snapshot, given)) {
        json_set_flag(result, "unchanged", true);
        return 0;
    }

    mark++;
    snapshot[0] = '\0';
    if (events < 0)
        events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watch_upper_layer())
        json_set_integer(result, "mark", mark);
    else
        drop_fd(&events);
    return 0;
}
