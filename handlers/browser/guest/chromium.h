/* The sandbox's one Chromium, which starts at first use. */
#pragma once

#include "sandbox/guest/task.h"

/* Replaces one that has ended. Returns whether there had been one. It is not ready yet. */
int chromium_start(const struct task *task, struct error *err);
/* Kills one that does not answer, and says why it may have failed. */
int chromium_fail(const struct task *task, struct error *err);

/* Lets it write its profile, as the sandbox stops. Takes the mutex. */
void chromium_shut_down(void);
