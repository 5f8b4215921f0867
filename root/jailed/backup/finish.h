/*
 * The second job of a restore; see proto/backup.h. All that the first one left is untrusted, and no
 * longer changes.
 */
#pragma once

#include "root/fs/jail_serve.h"

struct restored {
    int state, images, builds; /* borrowed */
    const char *draft;         /* among the builds */
};

/* EINVAL, with nothing published, if the first job left anything that no backup holds. */
int restore_finish(const struct restored *restored, struct error *err);

jail_function finish_restore_run;
