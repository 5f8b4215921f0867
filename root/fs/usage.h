/* What a sandbox holds on disk. */
#pragma once

#include "proto/tree_weight.h"
#include "root/fs/cgroup.h"

enum supply { SUPPLY_BYTES, SUPPLY_INODES, SUPPLY_COUNT };
#define each_supply(supply) for (enum supply supply = 0; (supply) < SUPPLY_COUNT; (supply)++)

struct usage {
    union {
        uint64_t of[SUPPLY_COUNT];
        struct {
            uint64_t bytes, inodes;
        };
    };
    bool too_deep;  /* some folders could not be looked into */
    bool in_flight; /* a socket holds descriptors, whose files cannot be seen */
};

/*
 * What a sandbox holds of the disk: the upper layer in `folder`, and the deleted files that its
 * processes have open or mapped. Its quota gives the bytes, if it has one. Otherwise the tree,
 * which is untrusted and changing, is walked in a jail.
 */
struct usage usage_measure(const struct cgroups *cgroups, const char *subtree, const char *folder);

struct usage_walk {
    const struct cgroups *cgroups;
    const char *subtree, *folder;
    int mount; /* a host folder to walk instead, whoever made the files in it; or -1 */
    int asker; /* a socket whose hang-up cuts the walk short; or -1 */
};
/* The same, but it logs nothing. After a failure `usage` lacks the tree, and is `too_deep`. */
int usage_walk(const struct usage_walk *walk, struct usage *usage, struct error *err);
