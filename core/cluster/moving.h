/*
 * A sandbox changes nodes only by its old node's offer, made once it has no processes:
 *
 *     old   takes a snapshot, and writes its id in the row as "moving"
 *     new   brings the snapshot and the history, lays the files, and takes the row if the offer
 * stands old   withdraws the offer, whatever it heard, and reads in the row who has the sandbox
 *
 * Nothing is done to a sandbox while an offer stands (lifecycle_lock() withdraws it), and nothing
 * but by the node that the row names. So it never runs in two places, whoever dies or is cut off.
 */
#pragma once

#include "core/call/call.h"

/* Finds another node for it. With `runs`, one that has room to start it. */
int moving_find_node(const struct sandbox *sandbox, bool runs, json_t **node, struct error *err);
/* With its lock held, for one that has no processes. Updates `sandbox`. */
int moving_send_sandbox(struct sandbox *sandbox, const json_t *node, struct error *err);
int moving_send_snapshot(const json_t *snapshot, struct error *err);

/* The new node's side of those. */
worker_handler moving_take_sandbox, moving_take_snapshot;
