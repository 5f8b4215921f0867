#pragma once

#include "core/call/call.h"

/* Sets the call's sandbox, and connects to its guest, as far as the operation's target asks. */
int target_find(struct call *call, struct error *err);
/* For a handler that decides by itself whether it has a sandbox. Each makes one at first use. */
int target_connect(struct call *call, struct error *err);
int target_find_files(struct call *call, struct error *err);
int target_find_record(struct call *call, struct error *err);
/* For a call that has closed its connection to the guest. Starts the sandbox if need be. */
int target_reconnect(struct call *call, struct error *err);

/*
 * Only looks for the sandbox, to describe it. One that a first use would make gets just its owner
 * and name, and one that the caller may not see gets nothing.
 */
void target_peek(struct call *call);

/* The name or id that a call means if its arguments give none. The caller frees it. */
char *target_default(const struct call *call);

/* Makes the call's sandbox a new row, within the quota. */
int target_insert(struct call *call, const struct new_sandbox *row, struct error *err);
