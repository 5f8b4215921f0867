/*
 * The whole privileged interface: one request and one reply, each a single SOCK_SEQPACKET message.
 *
 * The worker is assumed to be compromised. It names things and never describes them: no path of the
 * host, id of a user, mount flag or JSON crosses here. Every request can be repeated safely.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"
#include "sandbox/supervisor/attachments.h"

#define SANDBOX_ID_PREFIX "sb_"
#define SANDBOX_ID_SIZE sizeof(SANDBOX_ID_PREFIX "0123456789abcdef")
#define TENANT_ID_PREFIX "tn_"

#define SANDBOX_CPUS_MIN 0.05
#define SANDBOX_CPUS_MAX 1024
#define SANDBOX_MEMORY_MIN (16 * MIB)
#define SANDBOX_MEMORY_MAX (16384 * GIB)
#define SANDBOX_PIDS_MIN 8
#define SANDBOX_PIDS_MAX 65536
#define SANDBOX_SHM_MIN (64 * KIB)
#define SANDBOX_DISK_MIN (8 * MIB)
#define SANDBOX_DISK_MAX (1048576 * GIB)
#define TENANT_CPUS_MAX 1000000
#define TENANT_BYTES_MAX (1048576 * GIB)

enum supervisor_op {
    SUPERVISOR_CREATE = 1, /* makes the files on `image`, then starts */
    SUPERVISOR_START,      /* does nothing to a sandbox whose guest answers */
    SUPERVISOR_STOP,       /* ends every process; the files stay */
    SUPERVISOR_DESTROY,    /* stops, then removes the files */
    SUPERVISOR_ADJUST,     /* changes the limits of a running sandbox, and of its tenant */
    SUPERVISOR_MEASURE,    /* gives the bytes of disk that it holds */
};

struct sandbox_limits {
    uint64_t memory, shm, disk; /* bytes */
    uint32_t millicpus, pids;
};

enum hardening_flags {
    HARDEN_READ_ONLY_ROOT = 1,
    HARDEN_NOEXEC = 2,
    HARDEN_NO_CAPABILITIES = 4,
};

struct hardening {
    uint32_t flags;
    /* A path on each line. Only the sandbox's own first process reads them, inside its root. */
    char protect[1020];
};

struct tenant_limits {
    uint64_t memory, millicpus; /* 0 for none */
};

struct supervisor_request {
    uint32_t op;
    char sandbox[SANDBOX_ID_SIZE], tenant[SANDBOX_ID_SIZE];
    char image[68];
    /* The rest is for CREATE, START and ADJUST. */
    struct sandbox_limits limits;
    struct tenant_limits tenant_limits;
    struct hardening hardening;
    struct attachments attachments;
};
_Static_assert(sizeof(struct supervisor_request) == 1184 + sizeof(struct attachments),
               "no padding crosses the boundary");

struct supervisor_reply {
    struct error error; /* its code is 0 on success */
    uint64_t disk;
};

bool sandbox_id_valid(const char *id);
bool tenant_id_valid(const char *id);
/* `request` is untrusted; after this its strings are terminated names and its numbers in range. */
int supervisor_request_check(const struct supervisor_request *request, struct error *err);
