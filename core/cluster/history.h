/* Bringing a sandbox's history to another node, as a move does. */
#pragma once

#include "core/call/call.h"

/*
 * Copies the store of a sandbox that is on another node, and replaces this node's store `name` with
 * it. If the sandbox has none, there is then none of that name.
 */
int history_fetch(const struct sandbox *sandbox, const char *name, struct error *err);
/* The other node's side of that, for the call's sandbox. */
int history_send(struct call *call, struct error *err);
