#pragma once

#include "handlers/history/worker/plan.h"

/*
 * For a plan that has all its paths: adds the folders that they need, moves generated folders along
 * with a rename, picks the files' times, and sorts the steps.
 */
int plan_finish(struct plan *plan, struct error *err);
