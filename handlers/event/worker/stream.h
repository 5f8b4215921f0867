#pragma once

#include "fcgi/store/sandboxes.h"

/* Publishes a sandbox's new state. One that has started is watched at once, if anyone follows. */
void event_sandbox_changed(const struct sandbox *sandbox);
