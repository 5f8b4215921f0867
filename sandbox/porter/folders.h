/* The open folders above the entry that is being unpacked. */
#pragma once

#include "sandbox/supervisor/snapshot/delta.h"

struct folders {
    struct open_folder {
        int fd;
        char *name;
        /* Its own entry's, if it had one. They are applied when it is left. */
        struct stat info;
        json_t *attributes;
    } open[DEPTH_LIMIT + 1];
    int count;
};

int folders_start(struct folders *folders, int root, struct error *err);
void folders_free(struct folders *folders);

/* Goes to the folder at `path`, making what is missing. Returns how many it made. */
int folders_enter(struct folders *folders, const char *path, struct error *err);
int folders_leave_all(struct folders *folders, struct error *err);

static inline struct open_folder *folders_current(struct folders *folders)
{
    return &folders->open[folders->count - 1];
}
