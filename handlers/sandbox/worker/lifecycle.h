/*
 * A sandbox's life, as one state machine. Its table is in lifecycle.c.
 *
 *     creating ──> running <──> stopped
 *                     ^  \         |
 *                     |   v        v
 *                    failed ──> deleting ──> gone
 *
 * A row is written before its files are made, and removed after they are. So a crash leaves a row
 * in "creating" or "deleting", which the next event completes, and never files without a row.
 */
#pragma once

#include "fcgi/store/sandboxes.h"

enum sandbox_event {
    SANDBOX_START,
    SANDBOX_STOP,
    SANDBOX_DELETE,
    SANDBOX_EXPIRE,  /* deletes it, or gives ECANCELED if its ttl has been put off */
    SANDBOX_INSPECT, /* notices a guest that has died */
};

/*
 * Applies an event under the sandbox's lock, which all workers share, and updates `sandbox`.
 * If the event starts a sandbox that had run before, the message of `notes` gets a sentence that
 * says why.
 */
int lifecycle_advance(struct sandbox *sandbox, enum sandbox_event event, json_t *notes,
                      struct error *err);

/* Takes that lock, and reads the row afresh. Returns a descriptor whose closing releases it. */
int lifecycle_lock(struct sandbox *sandbox, struct error *err);
/* Callers never see these states. */
bool lifecycle_is_passing(const struct sandbox *sandbox);

/* At the server's start: nothing is running, and what was half done is removed. */
int lifecycle_recover(struct error *err);
