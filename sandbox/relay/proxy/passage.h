/* One connection to the proxy: a CONNECT, or plain HTTP requests. All its bytes are untrusted. */
#pragma once

#include <event2/bufferevent.h>

struct passage_owner {
    /* Counts a dial after the first, and says how many milliseconds it must wait. */
    int (*take_turn)(void *context);
    void (*ended)(void *context);
    void *context;
};

/* Takes `client`, and borrows `sandbox` until it has called `ended`. */
void passage_serve(const char *sandbox, struct bufferevent *client, struct passage_owner owner);
/* Ends those that their sandbox's policy no longer allows. */
void passages_review(void);
