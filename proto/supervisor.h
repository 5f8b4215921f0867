/*
 * The whole privileged interface: one request and one reply, each a single SOCK_SEQPACKET message.
 * Between them some operations pass a stream of pieces.
 *
 * The worker is assumed to be compromised. It names things and never describes them: no path of the
 * host, id of a user, mount flag or JSON crosses here. Every request can be repeated safely.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"
#include "proto/attachments.h"

#define SANDBOX_ID_PREFIX "sb_"
#define SANDBOX_ID_SIZE sizeof(SANDBOX_ID_PREFIX "0123456789abcdef")
#define TENANT_ID_PREFIX "tn_"
#define SNAPSHOT_ID_PREFIX "sn_"
#define SNAPSHOT_ID_SIZE SANDBOX_ID_SIZE
#define IMAGE_NAME_SIZE 68

#define SANDBOX_CPUS_MIN 0.05
#define SANDBOX_CPUS_MAX 1024
#define SANDBOX_MEMORY_MIN (16 * MIB)
#define SANDBOX_MEMORY_MAX (16384 * GIB)
#define GVISOR_MEMORY_MIN (64 * MIB)
#define SANDBOX_PIDS_MIN 8
#define SANDBOX_PIDS_MAX 65536
#define SANDBOX_SHM_MIN (64 * KIB)
#define SANDBOX_DISK_MIN (8 * MIB)
#define SANDBOX_DISK_MAX (1048576 * GIB)
#define TENANT_CPUS_MAX 1000000
#define TENANT_BYTES_MAX (1048576 * GIB)

enum supervisor_op {
    SUPERVISOR_CREATE = 1, /* makes the files on `base`, or else on `image`, then starts */
    SUPERVISOR_START,      /* does nothing to a sandbox whose guest answers */
    SUPERVISOR_STOP,       /* ends every process; the files stay */
    SUPERVISOR_DESTROY,    /* stops, then removes the files */
    SUPERVISOR_ADJUST,     /* changes the limits of a running sandbox, and of its tenant */
    SUPERVISOR_MEASURE,    /* gives the bytes of disk that it holds */
    SUPERVISOR_PAUSE,
    SUPERVISOR_RESUME,

    SUPERVISOR_SNAPSHOT, /* saves the files as `id`, sharing what it can with `previous` */
    SUPERVISOR_RESTORE,  /* does that, ends every process, and puts `base` in their place */
    SUPERVISOR_DIFF,     /* streams JSON: how `id`, or else the sandbox, differs from `base` */
    SUPERVISOR_EXPORT,   /* streams `id` as a tar.gz */
    SUPERVISOR_IMPORT,  /* takes one of up to `disk` bytes as `id`, over `image` if that is named */
    SUPERVISOR_WEIGH,   /* gives the size of `id`, once nothing is making it; or ERROR_LAYER_MISSING
                         */
    SUPERVISOR_RELEASE, /* lets the layer of `id` go when nothing needs it */
    SUPERVISOR_IMAGES,  /* streams JSON: the images */
    SUPERVISOR_FOLDERS, /* streams JSON: when each sandbox's and layer's folder was made, by id */
    SUPERVISOR_BACKUP, /* for root alone: serves proto/backup.h; its copies leave `headroom` free */
    SUPERVISOR_LAY,    /* makes the files on `base`, and starts nothing */
    SUPERVISOR_KEEP,   /* undoes a release of `id`; or ERROR_LAYER_MISSING */
    SUPERVISOR_UNPACK, /* makes the files as a copy of `base`, which lies on no other layer */
    SUPERVISOR_TIDY,   /* answers once the space of all that has been deleted is free */
    SUPERVISOR_OP_COUNT,
};

enum sandbox_runtime { RUNTIME_NATIVE, RUNTIME_GVISOR, RUNTIME_COUNT };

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
    /* A path on each line. They are resolved only in the sandbox's root, or in its layers. */
    char protect[1020];
};

struct tenant_limits {
    uint64_t memory, millicpus; /* 0 for none */
};

#define NO_ROOM_FOR_SNAPSHOT                                                                       \
    "the server's disk has no room for the snapshot; delete files, snapshots or sandboxes, or "    \
    "ask the server's operator to make room"

enum patch_form {
    PATCH_OF_ROOT = 1,  /* for `patch -d / -p1`, which takes no binary file */
    PATCH_OF_WORKSPACE, /* for `git apply` there */
};

struct snapshot_request {
    char id[SNAPSHOT_ID_SIZE], base[SNAPSHOT_ID_SIZE], previous[SNAPSHOT_ID_SIZE];
    uint16_t patch;         /* 0, or the patch_form of a diff's patches */
    uint8_t keep_protected; /* whether a restore leaves the paths in `protect` as they are */
    uint8_t with_mounts;    /* whether a snapshot copies the attachments that are ATTACH_FOLDER */
    uint64_t room;          /* the most bytes to store, or to put in a diff */
    uint64_t headroom;      /* the free space that a new layer leaves, beyond the reserve */
    uint64_t promised;      /* the bytes for which checkpoints will give way, so that it can wait */
    char scopes[1024];      /* a diff's paths, each with its NUL, or none for all; never opened */
    char left_out[1024];    /* likewise: a line for each folder that a diff passes over */
};

struct supervisor_request {
    uint32_t op;
    char sandbox[SANDBOX_ID_SIZE], tenant[SANDBOX_ID_SIZE];
    char image[IMAGE_NAME_SIZE];
    struct snapshot_request snapshot;
    /* The rest is for CREATE, START and ADJUST, and `hardening` for RESTORE too. */
    uint64_t runtime;
    uint64_t owner; /* equal for the sandboxes of one user; it is only compared */
    struct sandbox_limits limits;
    struct tenant_limits tenant_limits;
    struct hardening hardening;
    struct attachments attachments;
};
_Static_assert(sizeof(struct supervisor_request) == 3336 + sizeof(struct attachments),
               "no padding crosses the boundary");

/* Each message after the request begins with one of these. */
enum message_kind { MESSAGE_REPLY, MESSAGE_PIECE };

struct supervisor_reply {
    uint32_t kind;
    struct error error; /* its code is 0 on success */
    uint64_t disk;      /* of a snapshot: what it added to the disk */
    uint64_t total;     /* and that with what it shares with `previous` */
    uint32_t changed;
    char image[IMAGE_NAME_SIZE]; /* beneath that snapshot */
};

#define PIECE_LIMIT (64 * KIB)

struct piece {
    uint32_t kind;
    char bytes[PIECE_LIMIT];
};

/* Both block, and return -1 with errno set. An empty piece ends an import. */
int piece_send(int peer, const void *bytes, size_t size);
/* Gives the number of bytes after `kind`. A connection that has closed is an error. */
ssize_t piece_receive(int peer, struct piece *piece);

bool sandbox_id_valid(const char *id);
bool snapshot_id_valid(const char *id);
bool tenant_id_valid(const char *id);
/* `request` is untrusted; after this its strings are terminated names and its numbers in range. */
int supervisor_request_check(const struct supervisor_request *request, struct error *err);
