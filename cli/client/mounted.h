/* Finding the sandbox that has the current folder mounted. */
#pragma once

#include "cli/api.h"

struct mounted {
    char *sandbox;        /* its name; NULL if none of the caller's has the folder */
    char *path;           /* of the current folder, in that sandbox */
    char *host_top, *top; /* of the mount, on the host and in the sandbox */
};

void mounted_free(struct mounted *here);
#define owned_mounted owned_by(mounted_free)

/*
 * Asks the server. Of several sandboxes, one that can write to the folder comes first, then the one
 * whose mount is nearest to it, and then the oldest.
 */
int mounted_find(const struct api *api, struct mounted *here, struct error *err);
