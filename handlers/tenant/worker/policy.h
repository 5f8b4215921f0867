/* A tenant's settings that bear on sandboxes which are running already. */
#pragma once

#include "lib/error.h"

/* Brings this node's sandboxes into line with its quota and its required runtime. */
int tenant_apply_here(const char *tenant_id, struct error *err);
