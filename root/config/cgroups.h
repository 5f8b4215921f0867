/* Choosing where root makes the cgroups of a server or of an image build. */
#pragma once

#include "root/config/planner.h"

/*
 * On v2 a group can hand controllers down only if it holds no process. This says so in the plan if
 * root shares its group, as in a login session, or may not write to it.
 */
void cgroups_plan_scope(struct planner *planner);
/* They lie beneath root's own group. */
int cgroups_plan(struct planner *planner, struct error *err);
/*
 * On v2, where others share that group, as after `docker exec`, they lie beside it. This also lists
 * the groups of builds that were killed.
 */
int cgroups_plan_for_build(struct planner *planner, struct error *err);
