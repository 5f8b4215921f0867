/* What signals, and the terminal that it started on, tell `hutch up` to do. */
#pragma once

#include <stdint.h>

enum order { ORDER_NONE, ORDER_RELOAD, ORDER_STOP };

/* Due before this process opens anything. */
void signals_init(void);
/*
 * Waits for an event or the deadline, and returns the gravest order among all that have come. The
 * end of a service goes to services_ended(), and gives ORDER_NONE.
 */
enum order signals_wait(int64_t deadline);
