#include "guest/journal/notify.h"

#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/fanotify.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include "guest/journal/path_set.h"
#include "lib/io.h"
#include "lib/text.h"
#include "proto/guest.h"

/* The closing may be the only sign of a write through mmap. */
#define CONTENT_EVENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE)
#define FOLDER_EVENTS (NAME_EVENTS | CONTENT_EVENTS)
_Static_assert(FOLDER_EVENTS == (FAN_CREATE | FAN_DELETE | FAN_MOVE | FAN_MODIFY | FAN_ATTRIB |
                                 FAN_CLOSE_WRITE) &&
                   IN_ISDIR == FAN_ONDIR && IN_Q_OVERFLOW == FAN_Q_OVERFLOW,
               "the two use the same bits");

/* A key is a watch's number, or this letter and a file handle in hexadecimal. */
#define HANDLE_KEY 'h'
#define HANDLE_LIMIT ((sizeof(struct watch_key) - 2) / 2)

static int inotify = -1, fanotify = -1;
static atomic_bool fell_back;
static _Alignas(struct fanotify_event_metadata) char queued[32 * KIB];

static struct watch_key key_of_watch(int watch)
{
    struct watch_key key;
    snprintf(key.text, sizeof(key.text), "%d", watch);
    return key;
}

static struct watch_key key_of_handle(const struct file_handle *handle)
{
    static const char digits[] = "0123456789abcdef";
    struct watch_key key = { { HANDLE_KEY } };
    for (size_t i = 0; i < handle->handle_bytes && i < HANDLE_LIMIT; i++) {
        key.text[1 + 2 * i] = digits[handle->f_handle[i] >> 4];
        key.text[2 + 2 * i] = digits[handle->f_handle[i] & 15];
    }
    return key;
}

static bool add_watch(const char *path, uint32_t events, struct watch_key *key)
{
    int watch = inotify_add_watch(inotify, path, events | IN_DONT_FOLLOW | IN_EXCL_UNLINK);
    if (watch >= 0)
        *key = key_of_watch(watch);
    return watch >= 0;
}

void notify_open(struct pollfd queues[NOTIFY_QUEUES])
{
    struct stat info;
    if (fstat(GUEST_FANOTIFY_FD, &info) == 0 && !S_ISCHR(info.st_mode))
        fanotify = GUEST_FANOTIFY_FD;
    inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    queues[0] = (struct pollfd){ .fd = inotify, .events = POLLIN };
    queues[1] = (struct pollfd){ .fd = fanotify, .events = POLLIN };
}

bool notify_add_root(struct watch_key *key)
{
    return add_watch("/", NAME_EVENTS | IN_ATTRIB, key);
}

/* An overlay's handle for a folder may change when the folder is copied up. */
static bool add_mark(int folder, struct watch_key *key)
{
    union {
        struct file_handle handle;
        char space[sizeof(struct file_handle) + HANDLE_LIMIT];
    } name = { .handle.handle_bytes = HANDLE_LIMIT };
    struct statfs system;

    if (fstatfs(folder, &system) < 0 || system.f_type == OVERLAYFS_SUPER_MAGIC ||
        name_to_handle_at(folder, "", &name.handle, &(int){ 0 }, AT_EMPTY_PATH) < 0 ||
        fanotify_mark(fanotify, FAN_MARK_ADD,
                      FOLDER_EVENTS | FAN_DELETE_SELF | FAN_ONDIR | FAN_EVENT_ON_CHILD, folder,
                      NULL) < 0)
        return false;
    *key = key_of_handle(&name.handle);
    return true;
}

/* By way of the descriptor, since the folder's path may lead elsewhere by now. */
static bool add_watch_at(int folder, const char *name, uint32_t events, struct watch_key *key)
{
    owned_mem char *path = xformat("/proc/self/fd/%d/%s", folder, name);
    return add_watch(path, events, key);
}

bool notify_add_folder(int folder, bool is_hosts, struct watch_key *key)
{
    if (is_hosts && fanotify >= 0 && add_mark(folder, key))
        return true;
    if (is_hosts)
        fell_back = true;
    return add_watch_at(folder, ".", FOLDER_EVENTS, key);
}

bool notify_tells_authors(void)
{
    return !fell_back;
}

/* A folder may have taken the name, and its watch must lose no events. */
bool notify_add_file(int folder, const char *name, struct watch_key *key)
{
    return add_watch_at(folder, name, CONTENT_EVENTS | IN_MASK_ADD, key);
}

/* Removing a mark takes a descriptor of its folder, so the mark stays until the folder goes. */
void notify_remove(const char *key)
{
    if (key[0] != HANDLE_KEY)
        inotify_rm_watch(inotify, (int)strtol(key, NULL, 10));
}

static size_t read_inotify(notification_handler *handle, void *context)
{
    size_t count = 0;
    int left = 0;
    ioctl(inotify, FIONREAD, &left);

    for (ssize_t size; left > 0 && (size = read(inotify, queued, sizeof(queued))) > 0;
         left -= (int)size) {
        for (ssize_t at = 0; at < size; count++) {
            const struct inotify_event *raw = (const struct inotify_event *)(queued + at);
            handle(&(struct notification){ key_of_watch(raw->wd), raw->len ? raw->name : "",
                                           raw->mask },
                   context);
            at += (ssize_t)(sizeof(*raw) + raw->len);
        }
    }
    return count;
}

/*
 * A process outside the sandbox has no pid here. That includes the broker, which sets modes and
 * attributes for the sandbox.
 */
static unsigned author_of(const struct fanotify_event_metadata *event)
{
    if (event->pid != 0)
        return MARK_SANDBOX;
    return (event->mask & FOLDER_EVENTS) == FAN_ATTRIB ? 0 : MARK_HOST;
}

static void take_fanotify_event(const char *bytes, const struct fanotify_event_metadata *raw,
                                notification_handler *handle, void *context)
{
    struct notification event = { .name = "", (uint32_t)raw->mask, author_of(raw) };
    if (raw->event_len > raw->metadata_len) {
        const struct fanotify_event_info_fid *info = (const void *)(bytes + raw->metadata_len);
        const struct file_handle *folder = (const void *)info->handle;
        const char *name = (const char *)folder->f_handle + folder->handle_bytes;
        event.key = key_of_handle(folder);
        if (info->hdr.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME && !text_equal(name, "."))
            event.name = name;
    }
    if (raw->mask & FAN_DELETE_SELF)
        event.mask = IN_IGNORED;
    handle(&event, context);
}

static size_t read_fanotify(notification_handler *handle, void *context)
{
    size_t count = 0;
    int left = 0; /* at least FAN_EVENT_METADATA_LEN for each event */
    if (fanotify >= 0)
        ioctl(fanotify, FIONREAD, &left);

    for (ssize_t size; count < (size_t)left / FAN_EVENT_METADATA_LEN &&
                       (size = read(fanotify, queued, sizeof(queued))) > 0;) {
        struct fanotify_event_metadata raw; /* which the kernel aligns to only 4 bytes */
        for (ssize_t at = 0; at < size; at += raw.event_len, count++) {
            memcpy(&raw, queued + at, sizeof(raw));
            take_fanotify_event(queued + at, &raw, handle, context);
        }
    }
    return count;
}

size_t notify_read(notification_handler *handle, void *context)
{
    return read_inotify(handle, context) + read_fanotify(handle, context);
}
