#pragma once

#include "root/fs/ids.h"

/*
 * Mounts the sandbox's overlay at `target`, using the current folder for the mounts beneath it.
 * A `throwaway` overlay never syncs. A sandbox on snapshots' layers also gets its LOWER_ROOT.
 */
int overlay_mount(const char *images, const char *sandbox, int user_namespace,
                  const struct id_range *range, const char *target, bool throwaway,
                  struct error *err);
