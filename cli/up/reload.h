#pragma once

#include "cli/up/server.h"

/*
 * Reads the configuration and its files again, and puts them in force with no request refused. If
 * anything is wrong with them nothing changes. Either way the log says so.
 */
void reload(struct server *server);
