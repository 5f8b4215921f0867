/* Moving an unpacked archive to its place. The tree is untrusted, and no link is followed. */
#pragma once

#include "lib/error.h"

enum link_policy {
    LINKS_ALL,
    /* For a folder of the host's, where a later write could follow a link to anywhere. */
    LINKS_HARMLESS,
};

/* Whether a link `depth` folders beneath the top of a tree stays inside it, whatever else does. */
bool link_stays_inside(const char *target, int depth);
/* Whether the link at `path` in a tree stays inside it, or is a Python venv's to its interpreter.
 */
bool link_is_harmless(const char *path, const char *target);

/*
 * Moves all that is in the folder `from` into the folder `to`, over the files that are there. Where
 * `to` is missing, `from` becomes it. It first checks the whole tree, and changes nothing if a link
 * is against the policy or a folder would meet something else. With `keep_modes`, a file that
 * replaces a file takes its permissions.
 */
int merge_folder(int from_dir, const char *from, int to_dir, const char *to, enum link_policy links,
                 bool keep_modes, struct error *err);
