/*
 * Freezing a sandbox. A pause freezes its two groups, and a snapshot their parent. So neither
 * undoes the other, and a parent that is frozen while nobody holds the sandbox's lock was left by a
 * crash.
 */
#pragma once

#include "sandbox/supervisor/cgroup.h"

enum freeze { FREEZE_BRIEFLY, FREEZE_AS_PAUSE };

/* Returns once no process runs; after a failure all do. A stopped sandbox has nothing to freeze. */
int freezer_freeze(const struct cgroups *cgroups, const char *place, enum freeze kind,
                   struct error *err);
void freezer_thaw(const struct cgroups *cgroups, const char *place, enum freeze kind);
void freezer_thaw_all(const struct cgroups *cgroups, const char *place);
