/* Making a snapshot's layer. It appears whole and durable, or not at all. */
#pragma once

#include "root/supervisor/context.h"
#include "root/supervisor/snapshot/jobs.h"

struct save {
    const struct context *context;
    char *draft, *layer; /* the folder now, and once it is finished */
    struct capture capture;
    bool flattens; /* the layer is to stand for its whole chain */
    int previous_hold, images_hold;
};

/* For the request's new id. */
struct save save_begin(const struct context *context);
/* Removes what is left of the draft. */
void save_end(struct save *save);
#define owned_save owned_by(save_end)

/* Call it before the draft is made. */
int save_prepare(struct save *save, struct error *err);
/* Makes the draft from the sandbox at `sandbox_dir`, which must be frozen. */
int save_sandbox(struct save *save, const char *sandbox_dir, struct error *err);
/* Flattens the draft if need be, and checks its size. */
int save_finish(struct save *save, struct error *err);
int save_publish(const struct save *save, struct error *err);
/* Of a layer that is there: fills the reply. */
int save_weigh(const struct save *save, struct error *err);
