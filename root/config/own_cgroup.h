/* The cgroup that this process is in, as is root's. */
#pragma once

#include <stdbool.h>

bool cgroup_is_unified(void);
/* Its folder in the hierarchy of `controller`, which is "" for v2; or NULL. The caller frees it. */
char *cgroup_own_folder(const char *controller);
/* Whether that file of the group has `word`. */
bool cgroup_lists(const char *group, const char *file, const char *word);
/* On v2: whether other processes keep the group from handing controllers down. */
bool cgroup_is_shared(const char *group);
