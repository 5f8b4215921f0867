#pragma once

#include "root/config/planner.h"

/*
 * JOB_PRUNE: finds each build that has no name, and that no sandbox, snapshot or running build is
 * on. Root holds the locks of the image folder and of its builds meanwhile.
 */
int prune_plan(struct planner *planner, struct error *err);
