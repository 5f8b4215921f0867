/* The system calls of a jailed job. */
#pragma once

#include "lib/error.h"

/*
 * The last step into a jail, once the job has its root, ids and capabilities. It leaves the calls
 * for files and memory, those for running `programs` and searching a `btrfs`, and those in `more`,
 * which may be NULL.
 */
int jail_filter_install(bool programs, bool btrfs, const char *more, struct error *err);
