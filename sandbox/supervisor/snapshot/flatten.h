#pragma once

#include "sandbox/supervisor/snapshot/allowance.h"
#include "sandbox/supervisor/snapshot/chain.h"

/*
 * Fills the empty folder `to` with one layer that shows, over the image, what the whole chain does.
 * Files become hard links where they can. Sets the total anew.
 */
int flatten_chain(const struct chain *chain, int to, struct allowance *allowance,
                  struct error *err);
