/* The folders and devices of the host that the configuration offers to sandboxes. */
#pragma once

#include "cli/up/config.h"

/*
 * Finds each, refuses those that would hand over more than was meant, and tells the supervisor and
 * the workers. `program` is our own path. Needs the run folder.
 */
int sources_publish(struct config *config, const char *program, struct error *err);
