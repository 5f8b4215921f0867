/* One descriptor over a Unix socket. Both return -1 and set errno on failure. */
#pragma once

int courier_send(int socket, int fd);
/* Returns a close-on-exec descriptor. */
int courier_receive(int socket);
