#pragma once

#include <stdint.h>

/*
 * Refuses new connections, and waits until the calls in flight have ended and their answers are
 * out, for `seconds` or until a second signal. services_stop() must follow.
 */
void drain(int64_t seconds);
