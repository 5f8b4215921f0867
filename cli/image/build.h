#pragma once

#include "cli/image/recipe.h"
#include "cli/image/store.h"

/*
 * Makes the draft's `rootfs` by running the script on the root file system at `base`, an absolute
 * path. The script's output goes to ours. Leaves this process in a mount namespace of its own.
 */
int build_rootfs(const struct recipe *recipe, const char *base, const struct image_draft *draft,
                 struct error *err);
