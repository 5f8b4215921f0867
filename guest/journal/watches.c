#include "guest/journal/watches.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "guest/journal/mounts.h"
#include "lib/io.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/draft_name.h"
#include "proto/history.h"

/* The kernel keeps a watched folder's inode in memory, at the guest's expense. */
#define WATCH_LIMIT 65536
#define PATH_BYTES_LIMIT (16 * MIB)
#define LINKED_FILE_LIMIT 1024
/* The journal takes one part in so many of the kernel's limit. The user's watchers get the rest. */
#define SHARE_OF_WATCHES 4

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)
/* The closing is the only sign of a write through mmap. */
#define CONTENT_EVENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE)

enum watch_kind { WATCH_FOLDER = 'd', WATCH_MARKERS = 'm', WATCH_FILE = 'f' };

struct watch_key {
    char text[24];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int inotify = -1, root_watch = -1;
static json_t *table; /* by key: the kind, and then the path */
static size_t limit, path_bytes, linked_files;
static struct path_set unwatched;
static atomic_bool met_unreadable;

static struct watch_key key_of(int watch)
{
    struct watch_key key;
    snprintf(key.text, sizeof(key.text), "%d", watch);
    return key;
}

void watches_open(struct pollfd queues[WATCH_QUEUES])
{
    hold_mutex(&mutex);
    uint64_t allowed = file_number(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", "");
    limit = allowed ? MIN(allowed / SHARE_OF_WATCHES, WATCH_LIMIT) : WATCH_LIMIT;
    table = json_object();
    inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    root_watch = inotify_add_watch(inotify, "/", NAME_EVENTS | IN_ATTRIB);
    queues[0] = (struct pollfd){ .fd = inotify, .events = POLLIN };
    queues[1] = (struct pollfd){ .fd = -1 };
}

static void forget(const char *key)
{
    const json_t *entry = json_object_get(table, key);
    if (!entry)
        return;
    path_bytes -= json_string_length(entry);
    linked_files -= json_string_value(entry)[0] == WATCH_FILE;
    json_object_del(table, key);
}

static void remove_watch(const char *key)
{
    inotify_rm_watch(inotify, (int)strtol(key, NULL, 10));
    forget(key);
}

static void remove_within(const char *top, const char *spared_key)
{
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe(table, next, key, entry)
    {
        if (path_is_in(json_string_value(entry) + 1, top) && !text_equal(key, spared_key))
            remove_watch(key);
    }
}

static bool remember(const char *key, enum watch_kind kind, const char *path)
{
    forget(key);
    if (json_object_size(table) >= limit || path_bytes >= PATH_BYTES_LIMIT) {
        remove_watch(key);
        return false;
    }

    owned_mem char *entry = xformat("%c%s", kind, path);
    path_bytes += strlen(entry);
    linked_files += kind == WATCH_FILE;
    json_object_set_new(table, key, json_string_nocheck(entry));
    return true;
}

/* By way of the descriptor, since the path may lead elsewhere by now. */
static bool subscribe(int folder, const char *name, uint32_t events, struct watch_key *key)
{
    owned_mem char *path = xformat("/proc/self/fd/%d/%s", folder, name);
    int watch = inotify_add_watch(inotify, path, events | IN_DONT_FOLLOW | IN_EXCL_UNLINK);
    *key = key_of(watch);
    return watch >= 0;
}

void watches_add_folder(int folder, const char *path)
{
    hold_mutex(&mutex);
    struct watch_key key;
    if (path_set_marks(&unwatched, path))
        return;
    if (root_watch < 0 || !subscribe(folder, ".", NAME_EVENTS | CONTENT_EVENTS, &key) ||
        !remember(key.text, WATCH_FOLDER, path))
        path_set_add(&unwatched, path, MARK_TREE | MARK_SUSPECTED);
}

void watches_narrow(int folder, const char *path)
{
    hold_mutex(&mutex);
    struct watch_key key;
    if (path_set_marks(&unwatched, path) ||
        !subscribe(folder, ".", NAME_EVENTS | IN_MASK_ADD, &key))
        return;
    remove_within(path, key.text);
    remember(key.text, WATCH_MARKERS, path);
}

void watches_add_linked_file(int folder, const char *name, const char *path)
{
    hold_mutex(&mutex);
    struct watch_key key;
    if (linked_files < LINKED_FILE_LIMIT &&
        subscribe(folder, name, CONTENT_EVENTS | IN_MASK_ADD, &key))
        remember(key.text, WATCH_FILE, path);
}

bool watches_have_linked_files(void)
{
    hold_mutex(&mutex);
    return linked_files > 0;
}

void watches_note_unreadable(void)
{
    met_unreadable = true;
}

void watches_take_unwatched(struct path_set *dirty)
{
    hold_mutex(&mutex);
    path_set_move(dirty, &unwatched);
}

bool watches_are_complete(void)
{
    hold_mutex(&mutex);
    return !unwatched.marks;
}

struct event {
    struct watch_key key;
    const char *name; /* "" if it is about the watched thing itself */
    uint32_t mask;
    unsigned author;
};

/* Returns the path that the event makes dirty, or NULL. */
static char *interpret(const struct event *event, unsigned *marks)
{
    hold_mutex(&mutex);
    const char *entry = json_string_value(json_object_get(table, event->key.text));
    if (!entry || is_draft_name(event->name))
        return NULL;
    if (entry[0] == WATCH_FILE && !*event->name)
        return xstrdup(entry + 1);

    bool names = event->mask & NAME_EVENTS, is_folder = event->mask & IN_ISDIR;
    if (names && entry[1] && text_in(event->name, history_generated_markers)) {
        *marks |= MARK_TREE;
        return xstrdup(entry + 1);
    }
    if (entry[0] == WATCH_MARKERS || !*event->name)
        return NULL;

    char *path = path_join_name(entry + 1, event->name);
    if (is_folder && (names || met_unreadable))
        *marks |= MARK_TREE;
    if (is_folder && (event->mask & IN_MOVED_FROM))
        remove_within(path, NULL);
    return path;
}

static void take_event(const struct event *event, change_handler *handle)
{
    if (event->mask & IN_Q_OVERFLOW) {
        handle("", MARK_TREE | MARK_SANDBOX | MARK_HOST);
        return;
    }

    unsigned marks = event->author;
    owned_mem char *path = interpret(event, &marks);
    if (path)
        handle(path, marks);
}

static void take_inotify_event(const struct inotify_event *raw, change_handler *handle)
{
    const struct event event = { key_of(raw->wd), raw->len ? raw->name : "", raw->mask };
    if (raw->mask & IN_IGNORED) {
        hold_mutex(&mutex);
        forget(event.key.text);
    } else if (raw->wd != root_watch) {
        take_event(&event, handle);
    } else if (text_equal(event.name, &JOURNAL_TOP[1]) &&
               (met_unreadable || (raw->mask & NAME_EVENTS))) {
        pthread_mutex_lock(&mutex);
        remove_within("", NULL);
        pthread_mutex_unlock(&mutex);
        handle("", MARK_TREE | MARK_SANDBOX);
    }
}

size_t watches_read(change_handler *handle)
{
    static _Alignas(struct inotify_event) char bytes[32 * KIB];
    size_t count = 0;

    /* What is queued from here on can wait, so a busy writer keeps nobody here. */
    int left = 0;
    ioctl(inotify, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = read(inotify, bytes, sizeof(bytes))) > 0;
         left -= (int)size) {
        for (ssize_t at = 0; at < size; count++) {
            const struct inotify_event *raw = (const struct inotify_event *)(bytes + at);
            take_inotify_event(raw, handle);
            at += (ssize_t)(sizeof(*raw) + raw->len);
        }
    }
    return count;
}
