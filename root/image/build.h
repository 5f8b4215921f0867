#pragma once

#include "root/common/image_draft.h"
#include "root/common/plan.h"

/*
 * Makes the draft's `rootfs` by running the script of `recipe`, the answer to JOB_RECIPE, on its
 * base. The script's output goes to ours. Leaves this process in a mount namespace of its own.
 */
int build_rootfs(const struct plan *plan, const struct plan *recipe, const json_t *options,
                 const struct image_draft *draft, struct error *err);
