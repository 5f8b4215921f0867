#pragma once

#include "fcgi/call.h"

/* Sets the call's sandbox, and connects to its guest, as far as the operation's target asks. */
int target_find(struct call *call, struct error *err);
/* What that does for TARGET_GUEST. */
int target_connect(struct call *call, struct error *err);

/* The settings that a sandbox is stored with, from converted arguments of sandbox_create. */
int sandbox_settings(const json_t *arguments, json_t **settings, struct error *err);
/* Those of a sandbox that is made at first use. */
json_t *sandbox_default_settings(void);
