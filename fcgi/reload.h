/* What only a worker can do when the configuration is reloaded. */
#pragma once

#include "lib/error.h"

/* The worker's mode for that, in which it has the new settings and the draft of the tools. */
#define RELOAD_MODE "--reload"

/* Changes nothing unless workers can serve with these settings. Leaves sandboxes alone. */
int reload_server(struct error *err);
/* Only an --allow that differs from the last one counts, so a change made since then lasts. */
int reload_allow_flag(struct error *err);
