/* Putting a plan in force: at the start, at a reload, and when a file that it follows changes. */
#pragma once

#include "root/common/plan.h"

/* Replaces the answer to JOB_READ with a whole plan, and writes its files. */
int adopt_first(struct plan *plan, struct error *err);
/*
 * Reads the configuration again. If anything is wrong with it, this fails and nothing changes.
 * Returns 1, with `err` set, if `plan` has been replaced but not all of its files could be written.
 */
int adopt_next(struct plan *plan, struct error *err);
/* Puts changed custom tools in force. A fault is reported once, until the tools change again. */
int adopt_tools(const struct plan *plan, struct error *err);
/* Returns 1 if it wrote a new list of nodes for nginx. */
int adopt_peers(const struct plan *plan, struct error *err);

/* Writes CLIENT_FILE, by which clients on this machine find the server, for the operator alone. */
int client_file_write(const struct plan *plan, struct error *err);
