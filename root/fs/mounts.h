/* Setting up a new root, which is the working folder. Each `target` is relative to that. */
#pragma once

#include <sys/mount.h>

#include "lib/error.h"

#define MOUNT_INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define MOUNT_ATTR_INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)

/* Enters a private mount namespace, and there a small, empty tmpfs on `folder`. */
int mount_new_root(const char *folder, unsigned long flags, struct error *err);
int mount_new(const char *type, const char *target, unsigned long flags, const char *options,
              struct error *err);
int make_read_only(const char *target, struct error *err);
int bind_read_only(const char *source, const char *target, struct error *err);
/* The same, once they have made `target`. */
int bind_file(const char *source, const char *target, struct error *err);
int bind_folder(const char *source, const char *target, struct error *err);

/* Makes it the root, and drops every other mount. */
int mount_as_root(struct error *err);

/* A changed bind of `path`, attached nowhere and without the mounts beneath; or -1 with errno. */
int mount_clone(int dir, const char *path, struct mount_attr change);
