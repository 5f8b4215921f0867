/* Brings a sandbox's history up to date, by pulling changes from its guest. */
#pragma once

#include "core/call/call.h"
#include "store/history/history.h"

/*
 * Waits for a save that is under way, and saves what has changed since. Whatever reads the history
 * calls this first. It does nothing if history is off, or the sandbox is not running.
 */
int history_save(const struct sandbox *sandbox, struct error *err);

/*
 * For a worker's handler that has changed /workspace by asking the guest: saves those changes as
 * the call's own entry, whose id becomes the result's `checkpoint`. Call history_save() before the
 * change. A failure is only noted in the result's message.
 */
void history_save_call(struct call *call);
