/* The manager's side of proto/manager.h. */
#pragma once

#include "proto/manager.h"

/* Those of the plan in force, as of the last root_load_settings(). */
extern struct manager_settings manager_settings;

/* Blocks, and returns the reply's result. The manager exits if root has gone. */
int64_t root_ask(struct manager_request request, struct error *err);
/* The same for a request that cannot fail, or whose failure changes nothing. */
int64_t root_tell(struct manager_request request);
/* The `text` of the last reply. */
const char *root_reply_text(void);

/* Returns whether the server has been announced, which an earlier manager may have done. */
bool root_load_settings(void);
