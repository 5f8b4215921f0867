/*
 * Sandboxes as ordinary folders. With the project quotas of XFS and ext4, each folder gets a
 * project when it is made, and all that is made in it inherits that.
 *
 * A sandbox stays in its project only because seccomp refuses the ioctls that set file attributes.
 * The overlay checks them against the image's file, and then applies them as the host's root.
 */
#pragma once

#include "root/fs/storage_driver.h"

extern const struct storage plain_storage;

/* The storage with project quotas if they are enforced beneath `folder`, or else the plain one. */
const struct storage *folder_storage_of(const char *folder);
