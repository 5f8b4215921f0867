#pragma once

#include "root/config/planner.h"

/* JOB_RECIPE. The script may come from standard input. A byte order mark and CRLF are taken out. */
int recipe_plan(struct planner *planner, struct error *err);
