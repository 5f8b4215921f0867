#pragma once

#include "root/config/planner.h"

/* JOB_READ_IMAGE: checks the command line of `hutch image`, and the names in it. */
int image_usage_plan(struct planner *planner, struct error *err);
