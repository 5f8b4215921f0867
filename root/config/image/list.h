#pragma once

#include "root/config/planner.h"

/* JOB_LIST: `hutch image ls`. */
int image_list_print(struct planner *planner, struct error *err);
