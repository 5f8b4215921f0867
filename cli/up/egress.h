#pragma once

#include "cli/up/config.h"

/*
 * Gives the relay its CA, and fills EGRESS_DIR with what makes programs in a sandbox use the proxy:
 * variables, the CAs to trust, and the host's registries. Adds HUTCH_PACKAGES to the parts'
 * settings.
 */
int egress_prepare(struct config *config, struct error *err);
