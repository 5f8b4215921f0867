/*
 * The operation "guest_rewrite", by which a worker has a guest change files in /workspace for an
 * undo, a restore or an apply. The guest checks every step before it changes anything.
 *
 *     host    the arguments: `size`, of the steps; `onlyCheck`; `partly`, to go on without the
 *             steps that fail the check
 *     host    data frames of steps, in the order of their paths' bytes
 *     guest   the result, if that is all; or else {"head": {}}
 *     host    for each step with STEP_CONTENT, data frames of its bytes and an empty one
 *     guest   {"result": {done, refused: [{step, reason}], guessesAuthors}}
 *
 * `guessesAuthors` says that the kernel does not tell the host's changes from the sandbox's.
 */
#pragma once

#include <stdint.h>

#define REWRITE_REFUSALS_LISTED 10000

struct step_version {
    uint32_t mode, uid, gid; /* all is 0 for nothing */
    uint32_t has_hash;       /* without one, a file is known by its size and time */
    int64_t mtime;           /* nanoseconds since the epoch */
    uint64_t size;
    uint8_t hash[32];
};

enum step_flags {
    STEP_CONTENT = 1,
    STEP_ANY_FILE = 2,   /* a job keeps writing it, so any file there counts as expected */
    STEP_GENERATED = 4,  /* the folder goes with all that it holds */
    STEP_MOVE_FROM = 8,  /* the folder goes to another step's path */
    STEP_MOVE_TO = 16,   /* it comes from step number `source` */
    STEP_PROTECTED = 32, /* under gVisor, a guest would learn of `protect` only by writing */
};

/* The path follows, relative to /workspace, with NULs up to the next multiple of 8 bytes. */
struct rewrite_step {
    struct step_version expected, wanted;
    uint32_t flags, source;
    uint64_t path_size; /* with those NULs */
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_STALE, /* it is not what was expected */
    REFUSAL_READ_ONLY,
    REFUSAL_NO_FOLDER, /* what should hold it is no folder */
    REFUSAL_NOT_EMPTY, /* a folder holds what no step removes */
    REFUSAL_DENIED,
    REFUSAL_COUNT,
};
