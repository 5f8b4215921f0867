/*
 * The runtimes. Everything in and beneath this folder runs as a sandbox's root, in that sandbox's
 * user namespace, and so has no power over the host. launch.c and daemons.c enter that
 * namespace before they call it.
 */
#pragma once

#include "root/fs/cgroup.h"
#include "root/supervisor/binds.h"

/* Where the supervisor mounts the sandbox's overlay. */
#define NEW_ROOT STAGING_DIR "/root"
#define UPPER_LAYER STAGING_DIR "/own/upper"
/* And, if it lies on snapshots' layers, a read-only overlay of all but its upper layer. */
#define LOWER_ROOT STAGING_DIR "/lower"
/* For each program in a sandbox, unless the host allows fewer. */
#define OPEN_FILES_LIMIT 65536

/* What a sandbox's first process gets. All of it is borrowed. */
struct start {
    const struct supervisor_request *request;
    const struct cgroups *cgroups;
    const char *subtree;
    const struct binds *binds;
    const struct cgroup_fds *work, *guest;
    int guest_program;
    int listener;  /* the guest's socket */
    int report;    /* its closing tells the supervisor that the guest runs */
    int to_broker; /* takes the filter's listener, if a folder of the host is writable */
    int fanotify;  /* for GUEST_FANOTIFY_FD, or -1 */
};

struct runtime {
    /* Runs as PID 1 of the sandbox's namespaces, and returns only on failure. */
    int (*run_guest)(const struct start *start, struct error *err);
    /* The threads that the host allows it: so many, and so many for each of `pids`. */
    uint32_t own_threads, threads_per_pid;
    bool indivisible; /* see proto/cgroup_notes.h */
};

extern const struct runtime native_runtime, gvisor_runtime;

/* Sets the resource limits of every process in a sandbox. */
int runtime_set_resource_limits(uint64_t open_files, struct error *err);
