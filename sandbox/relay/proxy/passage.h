/* One connection to the proxy: a CONNECT, or plain HTTP requests. All its bytes are untrusted. */
#pragma once

#include <event2/bufferevent.h>

/* Takes `client`, and borrows `sandbox` until it has called `ended`. */
void passage_serve(const char *sandbox, struct bufferevent *client, void (*ended)(void *),
                   void *context);
/* Ends those that their sandbox's policy no longer allows. */
void passages_review(void);
