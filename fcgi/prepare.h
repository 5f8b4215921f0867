#pragma once

#include "lib/error.h"

/* Once at each start of the server: makes the database ready, and tells nginx and the relay of it.
 */
int prepare_server(struct error *err);
