#pragma once

#include <linux/capability.h>
#include <stdint.h>

#include "lib/error.h"

/* A set of capabilities is these bits, such as CAP(CHOWN) | CAP(KILL). */
#define CAP(name) (UINT64_C(1) << CAP_##name)

/* Keeps exactly these capabilities. It needs no CAP_SETPCAP. */
int caps_set(uint64_t kept, struct error *err);
/* Lets no program that this process runs gain any others. */
int caps_bound(uint64_t kept, struct error *err);
/* Both of those. */
int caps_keep(uint64_t kept, struct error *err);
/* Takes these as its only user and group, and keeps others of that user from tracing it. */
int caps_become(uid_t user, gid_t group, struct error *err);
