/*
 * Host ids for a sandbox. Layers hold ids relative to the sandbox, so a range is needed only while
 * it runs, and it may get another at its next start. In rootless mode there is one range,
 * which is our own, so nothing is claimed and no mount is id-mapped.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/error.h"

struct id_range {
    uid_t root; /* the host id of the sandbox's root */
    /* Owns the user namespace. Quotas such as inotify's are charged to it, so it is not shared. */
    uid_t creator;
};

/*
 * Claims a range that no sandbox of any instance on this host uses. The claim is a link to
 * `cgroup`, and so it lapses by itself when the sandbox's cgroup is removed.
 */
int ids_claim(const char *cgroup, struct id_range *range, struct error *err);
/* Tidies away the claim of a cgroup that has been removed. */
void ids_release(const char *cgroup);
/* Removes all claims that have lapsed. */
void ids_sweep(void);

/* Maps the range into the user namespace of `pid`, and returns a descriptor for that namespace. */
int ids_map(pid_t pid, const struct id_range *range, struct error *err);
/* Mounts the layer `source` at `target`, where its ids appear as the sandbox's. */
int ids_mount_layer(int user_namespace, const char *source, const char *target, struct error *err);

enum overlay_flag {
    OVERLAY_REDIRECTS = 1, /* a lower folder can be renamed; only the host's root may have that */
    OVERLAY_VOLATILE = 2,  /* it never syncs */
    OVERLAY_READ_ONLY = 4, /* it has no upper layer */
    OVERLAY_STUBS = 8,     /* it follows stubs, and makes them too; with redirects only */
};
/*
 * Mounts an overlay of such layers at `target`. The upper one is own/upper in the current folder,
 * and `lower` lists the others. The caller has set SECBIT_NO_SETUID_FIXUP.
 */
int ids_mount_overlay(const struct id_range *range, const char *lower, unsigned flags,
                      const char *target, struct error *err);

/*
 * Returns a mount of `folder`, attached nowhere and without the mounts beneath it. In it the owner
 * and group of `info` appear as the host id `root`, and all others have no id.
 */
int ids_open_folder(int folder, const struct stat *info, uid_t root, uint64_t attributes,
                    struct error *err);
