/*
 * Running the jailed jobs that read a sandbox's files or a layer; root/jailed/snapshot/ says what
 * each does. A job sees the trees, and never the links beside them, which root trusts. All of these
 * block. A "folder" is that of a sandbox or of a layer.
 */
#pragma once

#include "proto/snapshot_jobs.h"
#include "root/fs/jail_call.h"
#include "root/supervisor/binds.h"
#include "root/supervisor/snapshot/chain.h"

/* Gives a job the chain as `side`, which is "before" or "after". */
int job_show_chain(struct jail_call *call, const char *side, const struct chain *chain,
                   struct error *err);

/*
 * Copies the frozen tree `upper` into the empty folder `to`, and writes its inode index into the
 * folder `layer`, unless that is -1. What has not changed since the layer's folder `previous`,
 * which may be NULL, becomes a hard link to that layer's file. The writable ones of `binds`, which
 * may be NULL too, are copied to their paths.
 *
 * What lies deeper than LAYER_DEPTH_LIMIT is refused; or, given `too_deep`, left out and noted
 * there.
 */
int job_capture(const char *upper, const struct binds *binds, const char *previous, int to,
                int layer, struct space_budget *budget, bool *too_deep, struct error *err);
/* Makes the empty folder `layer` such a `previous`, while the sandbox runs and `peer` listens. */
int job_precopy(const char *upper, struct precopy_job job, int layer, int peer, struct error *err);

/* Fills the empty folder `to` with one layer that stands for the whole chain. */
int job_flatten(const struct chain *chain, int to, struct space_budget *budget, struct error *err);
/* Turns the files of `tree` that the layer's folder `previous` has too into hard links. */
int job_share(const char *previous, const char *tree, struct error *err);

/* Returns 1 if the two folders differ. Given `json`, it appends how they do, which is untrusted. */
int job_diff(const char *images, const char *before, const char *after,
             const struct snapshot_request *request, struct buffer *json, struct error *err);
/* Copies a restore's protected paths into the drafted folder `sandbox_dir`, durably. */
int job_protect(const char *images, const struct supervisor_request *request, int sandbox_dir,
                struct error *err);
