/* A version: what one path of a workspace was at one time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define CONTENT_HASH_SIZE 32

/* Why a version has no content in the store. */
enum content_state {
    CONTENT_SAVED,    /* or it needs none */
    CONTENT_LEFT_OUT, /* a folder that tools make again, of which only the presence is recorded */
    CONTENT_TOO_LARGE,
    CONTENT_TOO_BUSY, /* a large file that keeps changing */
    CONTENT_NO_ROOM,
    CONTENT_UNREADABLE,
    CONTENT_DROPPED, /* by retention. Of these states, only this one still has a hash. */
};

struct saved_version {
    uint32_t mode; /* as st_mode, of a file, folder or link; 0 if nothing was there */
    uint32_t uid, gid;
    enum content_state state;
    struct timespec mtime;
    uint64_t size;
    uint8_t hash[CONTENT_HASH_SIZE]; /* SHA-256 of a file's bytes, or of a link's target */
};

/* The same kind, mode, owner and content. Times count only where the content is not known. */
bool saved_versions_equal(const struct saved_version *first, const struct saved_version *second);
/* Such as "it was too large". NULL for CONTENT_SAVED. */
const char *content_state_text(enum content_state state);

/* Whether it is a file or a link whose content was read, so that it has a hash. */
bool saved_version_has_hash(const struct saved_version *version);

/* The stored form. It starts with the hash, and is empty for a path where nothing is. */
struct packed_version {
    uint8_t bytes[CONTENT_HASH_SIZE + 33];
    int size;
};

struct packed_version saved_version_pack(const struct saved_version *version);
struct saved_version saved_version_unpack(const void *bytes, int size);
