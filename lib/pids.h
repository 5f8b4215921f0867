#pragma once

#include <sys/types.h>

#include "lib/memory.h"

struct pids {
    pid_t *items;
    size_t count;
};

void pids_free(struct pids *pids);
#define owned_pids owned_by(pids_free)

void pids_add(struct pids *pids, pid_t pid);
/* Appends the pids in a kernel file such as cgroup.procs. A file that has gone holds none. */
void pids_load(struct pids *pids, int dir, const char *path);
bool pids_contain(const struct pids *pids, pid_t pid);
