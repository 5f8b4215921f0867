#pragma once

#include "core/rendering.h"

/* `changes`, `conflicts`, `notRestored` and `patch`, of any result that has some of them. */
renderer render_changes;
/* The same for an undo, a restore or an apply. */
renderer render_rewrite;
