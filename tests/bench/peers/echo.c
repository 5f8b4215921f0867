/* A WebSocket echo for one client at a time, on the socket in argv[1]. */
#include <sys/socket.h>
#include <wslay/wslay.h>

#include "lib/codec.h"
#include "lib/io.h"
#include "lib/socket.h"

static int client;
static struct buffer received, replies;

static ssize_t take_bytes(wslay_event_context_ptr websocket, uint8_t *bytes, size_t size, int flags,
                          void *context)
{
    (void)flags;
    (void)context;
    size = size < received.size ? size : received.size;
    if (size == 0) {
        wslay_event_set_error(websocket, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(bytes, received.data, size);
    buffer_drop_front(&received, size);
    return (ssize_t)size;
}

static ssize_t give_bytes(wslay_event_context_ptr websocket, const uint8_t *bytes, size_t size,
                          int flags, void *context)
{
    (void)websocket;
    (void)flags;
    (void)context;
    buffer_add(&replies, bytes, size);
    return (ssize_t)size;
}

static void echo(wslay_event_context_ptr websocket,
                 const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    (void)context;
    if (!wslay_is_ctrl_frame(message->opcode))
        wslay_event_queue_msg(websocket, &(struct wslay_event_msg){ message->opcode, message->msg,
                                                                    message->msg_length });
}

static bool receive(void)
{
    ssize_t count = read(client, buffer_reserve(&received, 4 * KIB), 4 * KIB);
    if (count > 0)
        buffer_commit(&received, (size_t)count);
    return count > 0;
}

static void serve(void)
{
    char key[25];
    const char *header = receive() ? strcasestr(received.data, "Sec-WebSocket-Key:") : NULL;
    if (!header || sscanf(strchr(header, ':'), ": %24s", key) != 1)
        return;
    owned_mem char *accept = websocket_accept(key);
    dprintf(client,
            "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
            "Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n",
            accept);

    const struct wslay_event_callbacks callbacks = { .recv_callback = take_bytes,
                                                     .send_callback = give_bytes,
                                                     .on_msg_recv_callback = echo };
    wslay_event_context_ptr websocket;
    wslay_event_context_server_init(&websocket, &callbacks, NULL);
    buffer_truncate(&received, 0);
    while (receive() && wslay_event_recv(websocket) == 0 && wslay_event_send(websocket) == 0 &&
           write_all(client, replies.data, replies.size) == 0)
        buffer_truncate(&replies, 0);
    wslay_event_context_free(websocket);
}

int main(int argc, char **argv)
{
    struct error err;
    int listener = argc == 2 ? socket_listen(argv[1], SOCK_STREAM, 0, 0, &err) : -1;
    if (listener < 0 || chmod(argv[1], 0666) < 0)
        return EXIT_FAILURE;

    while ((client = accept(listener, NULL, NULL)) >= 0) {
        serve();
        close(client);
    }
    return EXIT_FAILURE;
}
