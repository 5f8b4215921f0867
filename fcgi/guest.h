/* A worker's side of a call to a guest. All that a guest sends is untrusted. */
#pragma once

#include "fcgi/call.h"

/* ENOENT or ECONNREFUSED when the sandbox has no guest. */
int guest_dial(const char *sandbox, struct error *err);

/* Passes the call to its sandbox's guest, and checks the result against the declaration. */
worker_handler guest_forward;
