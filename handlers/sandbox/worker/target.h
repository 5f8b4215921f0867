#pragma once

#include "fcgi/call.h"

/* Sets the call's sandbox, and connects to its guest, as far as the operation's target asks. */
int target_find(struct call *call, struct error *err);
/* What that does for TARGET_GUEST. */
int target_connect(struct call *call, struct error *err);

/* For a call that lasts: whether the caller may still be in a sandbox that is not its own. */
int target_check_again(const struct call *call, struct error *err);

/* Makes the call's sandbox a new row, within the quota. `arguments` are sandbox_create's, or NULL.
 */
int target_insert(struct call *call, const char *name, const json_t *arguments, struct error *err);

bool sandbox_is_shared_with(const struct sandbox *sandbox, const struct caller *caller);
