/*
 * The whole privileged interface: one request and one reply, each a single SOCK_SEQPACKET message.
 *
 * The worker is assumed to be compromised. It names things and never describes them: no path, id
 * of a user, mount flag or JSON crosses here. Every request can be repeated safely.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

#define SANDBOX_ID_PREFIX "sb_"
#define SANDBOX_ID_SIZE sizeof(SANDBOX_ID_PREFIX "0123456789abcdef")

#define SANDBOX_CPUS_MIN 0.05
#define SANDBOX_CPUS_MAX 1024
#define SANDBOX_MEMORY_MIN (16 * MIB)
#define SANDBOX_MEMORY_MAX (16384 * GIB)
#define SANDBOX_PIDS_MIN 8
#define SANDBOX_PIDS_MAX 65536
#define SANDBOX_SHM_MIN (64 * KIB)
#define SANDBOX_DISK_MIN (8 * MIB)
#define SANDBOX_DISK_MAX (1048576 * GIB)

enum supervisor_op {
    SUPERVISOR_CREATE = 1, /* makes the files on `image`, then starts */
    SUPERVISOR_START,      /* does nothing to a sandbox whose guest answers */
    SUPERVISOR_STOP,       /* ends every process; the files stay */
    SUPERVISOR_DESTROY,    /* stops, then removes the files */
};

struct sandbox_limits {
    uint64_t memory, shm, disk; /* bytes */
    uint32_t millicpus, pids;
};

struct supervisor_request {
    uint32_t op;
    char sandbox[SANDBOX_ID_SIZE];
    char image[72];
    struct sandbox_limits limits; /* for CREATE and START */
};
_Static_assert(sizeof(struct supervisor_request) == 128, "no padding crosses the boundary");

/* The reply is a `struct error` whose code is 0 on success. */

bool sandbox_id_valid(const char *id);
/* `request` is untrusted; after this its strings are terminated names and its numbers in range. */
int supervisor_request_check(const struct supervisor_request *request, struct error *err);
