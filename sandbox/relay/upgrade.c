#include "sandbox/relay/upgrade.h"

#include "lib/codec.h"
#include "lib/text.h"

bool upgrade_parse(const char *head, struct upgrade *upgrade)
{
    const char *key = strcasestr(head, "\r\nSec-WebSocket-Key:");
    char expires[19];
    return sscanf(head, "GET /.relay/%19[^/]/%64[0-9a-f]/%20[0-9a-f]/%18[0-9] ", upgrade->sandbox,
                  upgrade->ticket, upgrade->key_id, expires) == 4 &&
           parse_count(expires, &upgrade->expires) && sandbox_id_valid(upgrade->sandbox) && key &&
           sscanf(strchr(key, ':'), ": %24s", upgrade->key) == 1;
}

char *upgrade_response(const struct upgrade *upgrade)
{
    owned_mem char *accept = websocket_accept(upgrade->key);
    return xformat("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                   "Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n",
                   accept);
}
