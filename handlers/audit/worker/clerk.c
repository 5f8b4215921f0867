#include "handlers/audit/worker/clerk.h"

#include "lib/io.h"
#include "lib/layout.h"
#include "lib/socket.h"

#define CLERK_SECONDS 15
#define METRICS_LIMIT (64 * MIB)

int clerk_ask(struct buffer *metrics, struct error *err)
{
    owned_fd int clerk = socket_dial(CLERK_SOCKET, SOCK_STREAM, err);
    if (clerk < 0 || send(clerk, "?", 1, MSG_NOSIGNAL) < 0 ||
        !wait_for(clerk, POLLIN, deadline_in(CLERK_SECONDS)) ||
        read_to_end(clerk, METRICS_LIMIT, metrics) < 0)
        return error_set(err, EHOSTDOWN, "the clerk did not answer; try again shortly");
    return 0;
}
