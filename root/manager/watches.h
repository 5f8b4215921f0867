/*
 * Files that change while the server runs: the operator's custom tools, and a cluster's list of
 * nodes. Root only looks at their times; hutch-config reads them when those change.
 */
#pragma once

#include <stdint.h>

#include "lib/error.h"

/* Zeroed, it finds a change at once. */
struct watch {
    int64_t next_look, fingerprint;
};

/* Puts a change in force, or logs why not. It sets `next_look`. */
void watch_tools(struct watch *watch);
/* The same for nginx's list of nodes. Returns 1 if there is a new one, which nginx has yet to read.
 */
int watch_peers(struct watch *watch, struct error *err);
