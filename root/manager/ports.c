#include "root/manager/ports.h"

#include <netdb.h>
#include <netinet/tcp.h>

#include "lib/address.h"
#include "lib/io.h"
#include "lib/text.h"
#include "root/manager/root.h"

static void drop_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

bool ports_answer_ready(void)
{
    static const char request[] = "HEAD /readyz HTTP/1.0\r\nHost: localhost\r\n\r\n";
    const struct timeval patience = { .tv_sec = 1 };
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    struct endpoint plain = { 0 };
    endpoint_parse(manager_settings.plain_address, 0, &plain);
    owned_mem char *port = xformat("%d", plain.port);
    owned_by(drop_addresses) struct addrinfo *address = NULL;
    if (getaddrinfo(plain.host, port, &hints, &address) != 0)
        return false;

    owned_fd int client = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));

    char answer[1024] = "";
    return connect(client, address->ai_addr, address->ai_addrlen) == 0 &&
           write_all(client, request, strlen(request)) == 0 &&
           read_full(client, answer, sizeof(answer) - 1) > 0 && text_after(answer, "HTTP/1.1 2");
}

static bool is_ours(unsigned port)
{
    const char *addresses[] = { manager_settings.plain_address, manager_settings.tls_address,
                                manager_settings.node_address };
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const char *colon = strrchr(addresses[i], ':');
        if (colon && strtoul(colon + 1, NULL, 10) == port)
            return true;
    }
    return false;
}

static void count_in(const char *path, struct connections *found)
{
    owned_file FILE *table = fopen(path, "re");
    for (char line[256]; table && fgets(line, sizeof(line), table);) {
        unsigned port, state, unsent;
        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
        if (sscanf(line, "%*s %*[^:]:%x %*s %x %x", &port, &state, &unsent) != 3 || !is_ours(port))
            continue;

        if (state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT) {
            found->open++;
            found->sending += unsent > 0;
        } else if (state == TCP_FIN_WAIT1 || state == TCP_CLOSING || state == TCP_LAST_ACK) {
            found->sending += unsent > 1; /* the FIN counts as a byte */
        }
    }
}

struct connections ports_connections(void)
{
    struct connections found = { 0 };
    count_in("/proc/net/tcp", &found);
    count_in("/proc/net/tcp6", &found);
    return found;
}
