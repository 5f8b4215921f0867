#pragma once

#include "sandbox/supervisor/launch.h"

/* Carries out a checked request. Blocks, and is for a process that serves nothing else. */
int lifecycle_apply(const struct host *host, const struct supervisor_request *request,
                    struct supervisor_reply *reply);

/* Starts and removes a throwaway sandbox, to learn whether this host can run any. */
int lifecycle_probe(const struct host *host, struct error *err);
