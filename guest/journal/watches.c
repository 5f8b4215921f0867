#include "guest/journal/watches.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "guest/journal/mounts.h"
#include "guest/kernel.h"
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

enum watch_kind { WATCH_FOLDER = 'd', WATCH_MARKERS = 'm', WATCH_FILE = 'f' };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct watch_key root_key;
static json_t *table; /* by key: the kind, and then the path */
static size_t limit, path_bytes, linked_files;
static struct path_set unwatched;
static atomic_bool met_unreadable;

void watches_open(struct pollfd queues[NOTIFY_QUEUES])
{
    hold_mutex(&mutex);
    uint64_t allowed = file_number(AT_FDCWD, "/proc/sys/fs/inotify/max_user_watches", "");
    limit = allowed ? MIN(allowed / SHARE_OF_WATCHES, WATCH_LIMIT) : WATCH_LIMIT;
    table = json_object();
    notify_open(queues);
}

static void add_unwatched(const char *path)
{
    path_set_add(&unwatched, path, MARK_TREE | MARK_SUSPECTED);
}

void watches_add_root(void)
{
    hold_mutex(&mutex);
    if (!root_key.text[0] && !notify_add_root(&root_key))
        add_unwatched("");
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
    notify_remove(key);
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

static bool add_folder(int folder, const char *path, struct watch_key *key)
{
    return notify_add_folder(folder, mounts_kind(path) == MOUNT_HOST, key) &&
           remember(key->text, WATCH_FOLDER, path);
}

void watches_add_folder(int folder, const char *path)
{
    hold_mutex(&mutex);
    if (!path_set_marks(&unwatched, path) && !add_folder(folder, path, &(struct watch_key){ 0 }))
        add_unwatched(path);
}

void watches_narrow(int folder, const char *path)
{
    hold_mutex(&mutex);
    struct watch_key key;
    if (path_set_marks(&unwatched, path) || !add_folder(folder, path, &key))
        return;
    remove_within(path, key.text);
    remember(key.text, WATCH_MARKERS, path);
}

void watches_add_linked_file(int folder, const char *name, const char *path)
{
    hold_mutex(&mutex);
    struct watch_key key;
    if (linked_files < LINKED_FILE_LIMIT && notify_add_file(folder, name, &key))
        remember(key.text, WATCH_FILE, path);
}

bool watches_have_linked_files(void)
{
    hold_mutex(&mutex);
    return linked_files > 0;
}

/* The first such folder may have become readable again just before this. */
void watches_note_unreadable(void)
{
    hold_mutex(&mutex);
    if (!met_unreadable)
        add_unwatched("");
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

/* Returns the path that the event makes dirty, or NULL. */
static char *interpret(const struct notification *event, unsigned *marks)
{
    hold_mutex(&mutex);
    const char *entry = json_string_value(json_object_get(table, event->key.text));
    bool names = event->mask & NAME_EVENTS, is_folder = event->mask & IN_ISDIR;
    if (is_draft_name(event->name))
        return NULL;

    /* fanotify tells a folder's new mode by the folder's own key, even if it has no watch. */
    if (!*event->name && is_folder && met_unreadable) {
        *marks |= MARK_TREE | MARK_SUSPECTED;
        return xstrdup(entry ? entry + 1 : "");
    }
    if (!entry)
        return NULL;
    if (!*event->name)
        return entry[1] ? xstrdup(entry + 1) : NULL;
    if (names && entry[1] && text_in(event->name, history_generated_markers)) {
        *marks |= MARK_TREE;
        return xstrdup(entry + 1);
    }
    if (entry[0] == WATCH_MARKERS)
        return NULL;

    char *path = path_join_name(entry + 1, event->name);
    if (is_folder && (names || met_unreadable))
        *marks |= MARK_TREE;
    if (kernel.mmap_keeps_times && (event->mask & IN_CLOSE_WRITE))
        *marks |= MARK_UNSTAMPED;
    if (is_folder && (event->mask & IN_MOVED_FROM))
        remove_within(path, NULL);
    return path;
}

static void forget_watch(const char *key)
{
    hold_mutex(&mutex);
    forget(key);
}

/* For when the table cannot be trusted. The listing of the workspace fills it again. */
static void start_over(change_handler *handle, unsigned authors)
{
    pthread_mutex_lock(&mutex);
    remove_within("", NULL);
    pthread_mutex_unlock(&mutex);
    handle("", MARK_TREE | authors);
}

static void take_event(const struct notification *event, void *context)
{
    change_handler *handle = *(change_handler **)context;
    if (event->mask & IN_Q_OVERFLOW) {
        start_over(handle, MARK_SANDBOX | MARK_HOST);
    } else if (event->mask & IN_IGNORED) {
        forget_watch(event->key.text);
    } else if (!text_equal(event->key.text, root_key.text)) {
        unsigned marks = event->author;
        owned_mem char *path = interpret(event, &marks);
        if (path)
            handle(path, marks);
    } else if (text_equal(event->name, &JOURNAL_TOP[1]) &&
               (met_unreadable || (event->mask & NAME_EVENTS))) {
        start_over(handle, MARK_SANDBOX);
    }
}

size_t watches_read(change_handler *handle)
{
    return notify_read(take_event, &handle);
}
