/*
 * The mounts behind a sandbox's attachments. The supervisor opens them, attached nowhere, and the
 * sandbox's first process puts them in place. So root never looks up a path in the sandbox's files,
 * and the sandbox never one of the host's.
 */
#pragma once

#include "lib/json.h"
#include "proto/supervisor.h"
#include "root/fs/confined/filter.h"
#include "root/fs/ids.h"

struct bind {
    enum attachment_kind kind; /* as granted */
    const json_t *entry;       /* see attachments.h */
    const char *name, *path;
    int tree;
    int watchers_tree; /* of a writable folder: a read-only one, where it is NOBODY_UID's */
};

struct binds {
    json_t *configured;                 /* owns the entries and their strings */
    struct bind list[ATTACHMENT_SLOTS]; /* each comes before those that lie in it */
    size_t count;
};

void binds_free(struct binds *binds);
#define owned_binds owned_by(binds_free)

/* Runs as root, in the staging folder unless it is for a snapshot, which gets no devices. Without
 * attachments it makes no system call. */
int binds_open(const struct supervisor_request *request, const struct id_range *range,
               struct binds *binds, struct error *err);

enum host_access binds_access(const struct binds *binds);
/* Puts the bind's name in front of the error. */
int bind_explain(const struct bind *bind, struct error *err);
