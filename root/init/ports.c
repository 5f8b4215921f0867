#include "root/init/ports.h"

#include <netdb.h>

#include "lib/address.h"
#include "lib/io.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "root/common/service_spec.h"

#define BACKLOG 4096

static const struct port {
    struct descriptor *socket;
    const char *entry, *host_flag, *flag;
} plain = { &plain_port, GIVEN_PLAIN_ADDRESS, "listen", "port" },
  tls = { &tls_port, GIVEN_TLS_ADDRESS, "listen", "tls-port" },
  node = { &node_port, GIVEN_NODE_ADDRESS, "node-address", "node-address" };

static void drop_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

static int describe(const struct port *port, struct plan *plan)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST], number[sizeof("65535")];
    if (getsockname(port->socket->fd, (struct sockaddr *)&address, &size) < 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), number, sizeof(number),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return -1;

    owned_mem char *bound = xformat(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, number);
    plan_entry_set(plan->entries, port->entry, bound);
    return 0;
}

static int bind_port(const struct port *port, const char *host, int64_t wanted, struct plan *plan,
                     struct error *err)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    const int on = 1, off = 0;

    owned_mem char *number = xformat("%d", (int)wanted);
    owned_by(drop_addresses) struct addrinfo *address = NULL;
    if (getaddrinfo(host, number, &hints, &address) != 0)
        return error_set(err, EINVAL,
                         "--listen must be an IP address, such as 127.0.0.1 or 0.0.0.0");

    int fd = port->socket->fd =
        socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    if (fd >= 0 && bind(fd, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(fd, BACKLOG) == 0 && describe(port, plan) == 0)
        return 0;

    if (errno == EADDRINUSE)
        return error_set(err, errno,
                         "port %s is in use; stop what listens there, or choose another with --%s",
                         number, port->flag);
    return error_set(err, errno, "cannot listen on %s (%m); give --%s an address of this machine",
                     host, port->host_flag);
}

static int open_link_socket(const struct descriptor *unused, struct error *err)
{
    (void)unused;
    return socket_listen(LINK_SOCKET, SOCK_STREAM | SOCK_NONBLOCK, WORKER_UID, 0, err);
}

int ports_bind(struct plan *plan, struct error *err)
{
    const struct config *config = &plan->config;
    const char *host = text_equal(config->listen, "localhost") ? "127.0.0.1" : config->listen;
    if (bind_port(&plain, config_plain_host(config), config->port, plan, err) < 0 ||
        bind_port(&tls, host, config->tls_port, plan, err) < 0)
        return error_result(err);

    struct endpoint own;
    if (!endpoint_parse(config->node_address ?: "", 0, &own))
        return 0;
    link_socket.open = open_link_socket;
    return bind_port(&node, own.host, own.port, plan, err);
}

void ports_close(void)
{
    drop_fd(&plain_port.fd);
    drop_fd(&tls_port.fd);
    if (node_port.fd)
        drop_fd(&node_port.fd);
}
