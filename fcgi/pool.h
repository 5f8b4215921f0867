#pragma once

#include "lib/error.h"

/*
 * Serves FastCGI requests from `listener` on threads. One more thread starts whenever the last idle
 * one takes a request, so a long call costs a thread and never makes another wait.
 */
int pool_start(int listener, struct error *err);
