/* What a tree holds of a disk, as the job "measure" counts it for the disk meter. */
#pragma once

#include <stdint.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/memory.h"

/* An inode counts as a small file's bytes do, so that one threshold fits both. */
#define INODE_WEIGHT (4 * KIB)

struct tree_weight {
    uint64_t bytes, inodes;
};

/* Each name of a file counts for its share. An empty file still takes an inode and a name. */
static inline void tree_weight_add(struct tree_weight *weight, const struct stat *info)
{
    uint64_t sharers = S_ISDIR(info->st_mode) ? 1 : MAX(info->st_nlink, 1);
    weight->bytes += MAX(INODE_WEIGHT, (uint64_t)info->st_blocks * 512 / sharers);
    weight->inodes += INODE_WEIGHT / sharers;
}

struct measure_job {
    bool one_device; /* leave out what is on another device than the top */
    struct tree_weight weight;
    int too_deep; /* some folders were not looked into */
};

/* The job "weigh" counts the bytes that the btrfs subvolume of "tree" got after a transaction. */
struct weigh_job {
    uint64_t since;
    uint64_t written;
};
