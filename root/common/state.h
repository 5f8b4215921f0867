/* The state folder. proto/layout.h says what is in it. */
#pragma once

#include "root/common/plan.h"

enum stamp { STAMP_CURRENT, STAMP_OLD, STAMP_NONE };
/* Has hutch-config check the folder, with a JOB_CHECK_FOR_*. Returns an enum stamp. */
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
/* The same for one of those folders, which it makes if need be. */
int state_furnish_one(const char *path, struct error *err);
