/* Redis, for state that any worker must see and that may be lost. Safe from any thread. */
#pragma once

#include <hiredis/hiredis.h>

#include "lib/error.h"

static inline void drop_reply(redisReply **reply)
{
    if (*reply)
        freeReplyObject(*reply);
}
#define owned_reply owned_by(drop_reply)

/* How long a command waits for a Redis that is restarting. The default is a few seconds. */
void redis_set_patience(double seconds);

/*
 * Sends one command; hiredis keeps each %s a single argument. `reply` may be NULL. Any failure,
 * an error reply included, is EHOSTDOWN.
 */
int redis_command(redisReply **reply, struct error *err, const char *format, ...);
