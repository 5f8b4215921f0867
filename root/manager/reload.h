#pragma once

#include <stdbool.h>

/*
 * Reads the configuration and its files again, and puts them in force with no request refused. If
 * anything is wrong with them nothing changes. Either way the log says so. Returns whether
 * the plan has been replaced.
 */
bool reload(void);
/* Replaces the workers, with no call lost. nginx may read its files again meanwhile. */
void reload_front(bool nginx_too);
