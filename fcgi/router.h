#pragma once

#include <fcgiapp.h>

/* Answers one request. */
void router_serve(FCGX_Request *request);
/* Answers 503, for a worker with no thread to spare. */
void router_turn_away(FCGX_Request *request);
