/* Making a snapshot's layer. It appears whole and durable, or not at all. */
#pragma once

#include "proto/space_budget.h"
#include "proto/supervisor.h"
#include "root/supervisor/binds.h"
#include "root/supervisor/snapshot/chain.h"

struct save {
    const char *images;
    const struct snapshot_request *request;
    char *previous; /* that layer's folder, or NULL */
    int previous_hold, images_hold, draft;
    struct chain unflattened; /* whose top is the draft's scratch tree; or empty */
    struct space_budget budget;
    struct binds binds; /* for a layer that holds mounts too */
};

/* The caller holds the lock of the new id. */
struct save save_begin(const char *images, const struct snapshot_request *request);
/* Removes what is left of the draft. */
void save_end(struct save *save);

/* The part for which the sandbox at `sandbox_dir` must be frozen. */
int save_sandbox(struct save *save, const char *sandbox_dir, struct error *err);
/* Returns a descriptor for an empty tree to fill, which save_lay_on() then makes the layer's. */
int save_open_scratch(struct save *save, struct error *err);
int save_lay_on(struct save *save, const char *build, struct error *err);
/* The rest of either. */
int save_finish(struct save *save, struct error *err);

/* Of a layer that is there. */
int save_weigh(const struct save *save, struct supervisor_reply *reply, struct error *err);
