/* The HTTP that opens a WebSocket. */
#pragma once

#include "sandbox/supervisor/protocol.h"

#define UPGRADE_HEAD_LIMIT (4 * KIB)

struct upgrade {
    char sandbox[SANDBOX_ID_SIZE];
    char ticket[65];
    char key_id[21];
    int64_t expires; /* of that key; 0 for never */
    char key[25];    /* the WebSocket's */
};

bool upgrade_parse(const char *head, struct upgrade *upgrade);
char *upgrade_response(const struct upgrade *upgrade);
