/*
 * A snapshot's life:
 *
 *     creating ──> ready ──> deleting ──> released ──> gone
 *
 * Its row is written before its layer is made, and stays "released" while something is built on the
 * layer, which counts against the tenant's quota until then. A layer is there whole or not at all,
 * so after a crash the background worker only has to ask which.
 */
#pragma once

#include "core/sandbox/supervisor.h"
#include "proto/layout.h"
#include "store/tables/snapshots.h"

/* Held while a layer is made, brought or let go. */
#define SNAPSHOT_LOCK_FILE WORKER_DIR "/snapshots.lock"

/* Asks the supervisor for the layer, in whatever way. */
typedef int layer_maker(struct call *call, const struct supervisor_request *request,
                        struct supervisor_reply *reply, struct error *err);

/* Gives `snapshot` an id, and makes it. `request` gets its id, previous and room. */
int snapshot_make(struct call *call, struct new_snapshot *snapshot,
                  struct supervisor_request *request, layer_maker *make, struct error *err);
/*
 * Of the call's sandbox, whose lock the caller holds. With a `base`, that then takes the place of
 * its files, but for the protected ones if the caller is an agent. `snapshot` needs only its kind.
 *
 * With `copies_mounts` it also holds a copy of the MOUNTS_COPIED. If there are none, or that fails,
 * the flag is cleared; a note of the call then says why.
 */
int snapshot_take(struct call *call, struct new_snapshot *snapshot, const char *base,
                  struct error *err);
int snapshot_remove(const char *id, struct error *err);
/* The rest of that, on the snapshot's node, for one that is "deleting". */
int snapshot_release(const char *id, struct error *err);

/* For a request that takes only the id. */
int snapshot_ask_about(enum supervisor_op op, const char *id, struct error *err);
int snapshot_weigh_layer(const char *id, struct supervisor_reply *layer, struct error *err);

/* Completes what is "creating" or "deleting" with nobody at work on it. */
int snapshots_finish_pending(struct error *err);
