/* Moving an unpacked archive to its place. The tree is untrusted, and no link is followed. */
#pragma once

#include "lib/error.h"

/* Whether a link `depth` folders beneath the top of a tree stays inside it, whatever else does. */
bool link_stays_inside(const char *target, int depth);

/*
 * Moves all that is in the folder `from` into `to`, over the files that are there. It first checks
 * the whole tree, and changes nothing if a link leads out or a folder would meet something else.
 */
int merge_folder(int from, int to, struct error *err);
