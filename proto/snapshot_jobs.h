/*
 * The data of the jailed jobs on snapshots. root/jailed/main.c lists each job's folders. A chain of
 * layers is given as "before" or "after" once for each layer, from the top down, and then as
 * "before-image" or "after-image". A flag that a job sets is an int, since it may hold any value.
 */
#pragma once

#include "proto/images.h"
#include "proto/space_budget.h"
#include "proto/supervisor.h"

struct capture_job {
    struct space_budget budget;
    bool writes_index;
    bool may_cut; /* leave out what lies too deep, in place of failing */
    int was_cut;
    /* The path in the sandbox of each folder "mount", before those that lie in it. */
    struct captured_mount {
        char path[256];
        bool is_copied; /* any other only hides what is beneath it */
    } mounts[ATTACHMENT_SLOTS];
};

struct precopy_job {
    struct space_budget budget;
    struct timespec settled;
};

struct diff_job {
    struct snapshot_request request;
    bool keeps_inodes; /* the top layers are btrfs snapshots of one subvolume, or that itself */
};

struct protect_job {
    struct space_budget budget;
    struct hardening hardening;
};

struct export_job {
    char build[BUILD_ID_SIZE];
};

struct import_job {
    struct space_budget budget;
    uint64_t disk; /* the caller's own limit */
    /* The image build to lay the files on. If it is empty, the job puts the archive's here. */
    char build[BUILD_ID_SIZE];
    char known_builds[]; /* each between two slashes */
};
