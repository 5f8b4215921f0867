/* The state folder. proto/layout.h says what is in it. */
#pragma once

#include "root/common/plan.h"

/* Has hutch-config check the folder, with a JOB_CHECK_FOR_*. Returns 1 for PLAN_UNSTAMPED. */
int state_check(const char *job, const char *path, struct error *err);
/* Writes the file `format`. */
int state_stamp(struct error *err);
/* Makes or checks the folder, and gives its absolute path. Returns a descriptor that locks it. */
int state_lock(const char *given, char **path, struct error *err);
/* Binds the folder at STATE_DIR, in a new mount namespace. */
int state_bind(const char *path, struct error *err);
/* Both, for as long as this process lives. It also checks the format, or stamps it. */
int state_open(const char *given, char **path, struct error *err);
/* Empties the run folder, and gives each service its own folders. */
int state_furnish(struct error *err);
/* For a Redis that cannot start on what its folder holds. */
int state_empty_redis(struct error *err);
