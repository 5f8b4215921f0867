/* The state folder's free space, with bytes and inodes as one figure. It needs no privilege. */
#pragma once

#include <stdint.h>
#include <sys/vfs.h>

#include "proto/layout.h"

/* The meter keeps this file while the disk of a writable mount lacks its reserve of a resource. */
#define MOUNT_SHORTAGE_FORMAT SHORTAGE_DIR "/%s"
#define SHORTAGE_DIR RUN_DIR "/shortage"

/* Under a quota, a sandbox may have one file for each so many bytes of its limit. */
#define QUOTA_BYTES_PER_FILE (4 * KIB)

/* The free space that sandboxes must leave: --disk-reserve, which a reload may change. */
uint64_t space_reserve(void);

/*
 * The bytes that an ordinary user may still write, or the worth of the free inodes if that is less.
 * An inode is worth its even share of the file system: 16 KiB on a default ext4.
 */
uint64_t space_free(const struct statfs *disk);

/* The inodes that so many bytes are worth, which is how many a reserve of that size keeps free. */
uint64_t space_inodes_worth(const struct statfs *disk, uint64_t bytes);

/* What is free on the state folder's file system beyond the reserve; 0 if that cannot be read. */
uint64_t space_spare(void);
