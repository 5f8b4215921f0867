/*
 * Whether a sandbox may claim more: by its tenant's quota, and in a cluster by the room on a node.
 * The answer and the change of the row are one step, so that no two calls get the same room.
 */
#pragma once

#include "fcgi/store/exclusion.h"
#include "fcgi/store/sandboxes.h"

/* Adds the row of a new one, on the node that suits it best. */
int admission_insert(const char *tenant, const struct new_sandbox *row, struct sandbox *sandbox,
                     struct error *err);
/* The caller of these changes the row, and then commits `exclusion`. ENOBUFS if its node is full.
 */
int admission_to_start(const struct sandbox *sandbox, struct exclusion *exclusion,
                       struct error *err);
int admission_to_change(const struct sandbox *sandbox, const json_t *settings,
                        struct exclusion *exclusion, struct error *err);
