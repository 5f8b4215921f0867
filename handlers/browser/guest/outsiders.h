/*
 * Clients of /cdp. Each gets a session with the browser on our own connection, and sees that as
 * a connection of its own. So Chromium listens on no port.
 */
#pragma once

#include "lib/memory.h"

/* Passes on a message if it is for one of them. */
bool outsiders_take(char *text, size_t size);
void outsiders_dismiss_all(void);
