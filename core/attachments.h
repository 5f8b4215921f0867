/*
 * The host's folders and devices that a sandbox gets under the server's present configuration. Its
 * settings `mounts` and `devices` hold their names, with ":ro" after a mount that it may only read.
 */
#pragma once

#include "core/call/call.h"
#include "proto/attachments.h"

#define READ_ONLY_SUFFIX ":ro"

struct attachment_list {
    size_t count;
    struct attached {
        char name[100 + 1];
        const char *path, *source; /* in the sandbox and on the host; NULL if it is not offered */
        bool is_device, read_only;
        bool writable_git, is_huge; /* by the options writable-git and no-scan */
    } items[ATTACHMENT_SLOTS];
};
#define each_attached(one, list)                                                                   \
    for (const struct attached *one = (list)->items; (one) < (list)->items + (list)->count; (one)++)

static inline bool attached_is_writable(const struct attached *one)
{
    return one->path && !one->is_device && !one->read_only;
}

/* Its mounts, with that of --workspace where that applies, and then its devices. */
struct attachment_list attachments_of(const struct sandbox *sandbox);
/* The first that is at `path`, or NULL. */
const struct attached *attachments_find_at(const struct attachment_list *list, const char *path);

/* Checks the mounts and devices in a new sandbox's settings. */
int attachments_check_new(const struct call *call, const struct sandbox_settings *chosen,
                          struct error *err);
/* For each request to the supervisor. */
struct attachments attachments_for_supervisor(const struct sandbox *sandbox);
/* Adds "mounts" and "devices" to a description. */
void attachments_describe(const struct sandbox *sandbox, json_t *into);

enum mount_choice {
    MOUNTS_ALL,
    MOUNTS_IN_HISTORY, /* the writable ones in /workspace */
    MOUNTS_COPIED, /* those that a snapshot or fork copies: not huge, nor in one that is not copied
                    */
    MOUNTS_NOT_COPIED,
};
bool attachments_is_chosen(const struct attachment_list *list, const struct attached *one,
                           enum mount_choice choice);
/* An array of their paths in the sandbox. */
json_t *attachments_mount_points(const struct sandbox *sandbox, enum mount_choice choice);
/* For a request to make a snapshot that holds the copies. */
struct attachments attachments_for_copying(const struct sandbox *sandbox);
