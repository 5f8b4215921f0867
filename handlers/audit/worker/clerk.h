#pragma once

#include "lib/buffer.h"
#include "lib/error.h"

/* Waits until the clerk has stored all that was submitted before, and appends its metrics. */
int clerk_ask(struct buffer *metrics, struct error *err);
