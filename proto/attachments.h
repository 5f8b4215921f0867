/*
 * The host's folders and devices that a sandbox gets, by their names in the configuration.
 *
 * `hutch up` says what the names stand for, to the supervisor in ATTACHMENTS_FILE and to the
 * workers in their settings. `source` is a path of the host without links, and `path` the
 * sandbox's:
 *
 *     {"mounts":  {NAME: {source, path, owner, group, readOnly, writableGit, writableLinks,
 *                         noScan}},
 *      "devices": {NAME: {source, path}}}
 */
#pragma once

#include "lib/error.h"
#include "lib/text.h"
#include "proto/layout.h"

#define ATTACHMENTS_FILE RUN_DIR "/attachments.json"

/* The mount that --workspace configures. */
#define WORKSPACE_MOUNT "workspace"
#define WORKSPACE_MOUNT_PATH "/workspace"

/* A caller may name this many, and --workspace may add one. */
#define ATTACHMENT_LIMIT 16
#define ATTACHMENT_SLOTS (ATTACHMENT_LIMIT + 1)

enum attachment_kind {
    ATTACH_NOTHING,
    ATTACH_FOLDER, /* writable, if the configuration says so too */
    ATTACH_FOLDER_READ_ONLY,
    ATTACH_DEVICE,
};

struct attachment {
    uint32_t kind;
    char name[68];
    uint64_t source_hash; /* text_hash() of the `source` that the worker takes the name to mean */
};

struct attachments {
    struct attachment slots[ATTACHMENT_SLOTS];
};

/* `attachments` is untrusted. */
static inline int attachments_check(const struct attachments *attachments, struct error *err)
{
    for (size_t i = 0; i < ATTACHMENT_SLOTS; i++) {
        const struct attachment *slot = &attachments->slots[i];
        if (slot->kind > ATTACH_DEVICE || slot->name[sizeof(slot->name) - 1] ||
            (slot->kind != ATTACH_NOTHING && !text_is_name(slot->name)))
            return error_set(err, EPROTO, "malformed list of mounts");
    }
    return 0;
}

/* Puts the option that configures the mount `name` before the error. */
static inline int attachments_blame_mount(const char *name, struct error *err)
{
    return text_equal(name, WORKSPACE_MOUNT) ? error_prefix(err, "--workspace")
                                             : error_prefix(err, "--mount %s", name);
}
