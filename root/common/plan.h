/* Root's side of proto/plan.h: running hutch-config, and writing the files that it asks for. */
#pragma once

#include "proto/config.h"
#include "proto/plan.h"

struct plan {
    struct config config;
    json_t *entries;
    json_t *values; /* what `config` points into */
};

void plan_release(struct plan *plan);
#define owned_plan owned_by(plan_release)

/* These wait for hutch-config, which inherits our folder, variables and the caller's descriptors.
 */
int plan_read(const char *job, const struct invocation *invocation, struct plan *plan,
              struct error *err);
/* `made` is replaced only on success, and may be `from`. */
int plan_make(const char *job, const struct plan *from, struct plan *made, struct error *err);

/* NULL if there is no such entry. */
const char *plan_get(const struct plan *plan, const char *name);

/* Writes the files that no service sees yet, so that they can be tested. */
int plan_write_drafts(struct plan *plan, struct error *err);
/* Writes the other files, and drops them from the plan. */
int plan_write_files(struct plan *plan, struct error *err);
/* Writes a new file of the state folder that only one service can read. */
int file_hand_over(const char *path, const char *text, uid_t owner, struct error *err);
