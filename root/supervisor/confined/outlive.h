/* Sandboxes outlive a `hutch up` that is killed, so what holds them to their limits must too. */
#pragma once

#include "root/fs/cgroup.h"

/* Lets this process survive `hutch up`, for which it takes a pidfd. */
int outlive_prepare(int hutch_up, struct error *err);
/*
 * Call it several times a second, from one thread. After the parent's death it silences the
 * process, and ends it once no sandbox runs or the next `hutch up` has taken over.
 */
void outlive_check(const struct cgroups *cgroups);
