/* What a snapshot's diff and restore do about mounted folders. `from` and `to` are snapshots' rows.
 */
#pragma once

#include "core/call/call.h"
#include "proto/supervisor.h"

/*
 * Keeps a diff of layers away from the mounts that only one side has a copy of. Without `to`, the
 * later side is the call's sandbox.
 */
void mounts_leave_out(const struct call *call, const json_t *from, const json_t *to,
                      struct snapshot_request *request);
