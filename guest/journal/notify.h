/*
 * The kernel's two ways to report changes, behind one face. inotify works everywhere. In the host's
 * folders, the supervisor's fanotify group also tells whether the sandbox made a change.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/inotify.h>

#define NOTIFY_QUEUES 2
#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)

/* The same for as long as an inode is watched. */
struct watch_key {
    char text[72];
};

/* Fills in the descriptors to poll. */
void notify_open(struct pollfd queues[NOTIFY_QUEUES]);
/* For the names in "/". Each of these three fills in `key` if it succeeds. */
bool notify_add_root(struct watch_key *key);
bool notify_add_folder(int folder, bool is_hosts, struct watch_key *key);
bool notify_add_file(int folder, const char *name, struct watch_key *key);
/* Whether each folder of the host's so far has got a watch that tells authors. */
bool notify_tells_authors(void);
/* Events may still come with that key. */
void notify_remove(const char *key);

struct notification {
    struct watch_key key;
    const char *name; /* in the watched folder; "" if it is about the inode itself */
    uint32_t mask;    /* in inotify's terms */
    unsigned author;  /* MARK_SANDBOX, MARK_HOST, or 0 if that is not known */
};

typedef void notification_handler(const struct notification *event, void *context);
/* Handles what is queued now, and returns how many events that was. One thread at a time. */
size_t notify_read(notification_handler *handle, void *context);
