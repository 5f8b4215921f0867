/* The jobs that say whether the state folder is fit for a command; see proto/plan.h. */
#pragma once

#include "root/config/planner.h"

int state_check_for_up(struct planner *planner, struct error *err);
int state_check_for_backup(struct planner *planner, struct error *err);
int state_check_for_move(struct planner *planner, struct error *err);
