/* What one node asks of another for its own ends. handlers/node/worker/errands.c lists them. */
#pragma once

#include "fcgi/call.h"
#include "fcgi/cluster/link.h"

/* Each takes the reference to `arguments`. A handler finds them in its call. */
int errand_begin(struct link *link, const char *name, json_t *arguments, struct error *err);
/* `result` may be NULL. */
int errand_run(struct link link, const char *name, json_t *arguments, json_t *result,
               struct error *err);
/* To all other nodes at once. One that misses it must catch up by itself. */
void errand_tell_all(const char *name, json_t *arguments);

/* For what should not wait long for a node that has just gone. */
#define BRIEF_LINK_TO(row) ((struct link){ .place = (row), .deadline = deadline_in(2), .fd = -1 })

worker_handler *errand_find(const char *name);
