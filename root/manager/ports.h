/* What can be seen of nginx's ports from outside. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether /readyz succeeds, through nginx. It waits a second at most. */
bool ports_answer_ready(void);

struct connections {
    size_t open;
    size_t sending; /* open or closed, with bytes that the client has not yet taken */
};

struct connections ports_connections(void);
