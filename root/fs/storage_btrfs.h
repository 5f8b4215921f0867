/*
 * Sandboxes as btrfs subvolumes, which alone can be saved without copying. Without a `struct
 * error`, failure is -1 with errno set.
 */
#pragma once

#include "root/fs/storage_driver.h"

/* NULL if `folder` is on another file system. */
const struct storage *btrfs_storage_of(const char *folder);
/* Quotas slow a whole file system a little, so the host's root is left to the operator. */
void btrfs_enable_quotas(const char *folder);

/* False also on btrfs, for a folder that was copied there or made by a rootless server. */
bool storage_can_snapshot(const char *path);
/* Atomic and durable, and has all that was written before, through mappings too. */
int storage_snapshot(const char *source, const char *target);
/*
 * `added` gets the bytes that a snapshot holds and an `earlier` one of the same folder, which may
 * be NULL, does not. `total` gets all its bytes, but is left as it is without quota groups.
 */
int storage_weigh(const char *snapshot, const char *earlier, uint64_t *added, uint64_t *total,
                  struct error *err);
