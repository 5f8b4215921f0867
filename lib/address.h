/* Hosts, ports and IP addresses, in the one form in which they are both checked and dialled. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct address {
    int family; /* 0 for none */
    uint8_t bytes[16];
};

struct endpoint {
    char host[254];         /* a name in lower case with no final dot, or an address as text */
    struct address address; /* when it is the latter */
    int port;
};

/*
 * Parses the untrusted "host", "host:port" or "[v6]:port". What a resolver might take for an
 * address in another spelling, such as 2130706433 or 0x7f.1, is refused.
 */
bool endpoint_parse(const char *text, int default_port, struct endpoint *endpoint);

/* By its address, or by a name that is or ends in "localhost". */
bool endpoint_is_loopback(const struct endpoint *endpoint);

struct endpoint_text {
    char text[sizeof("[]:65535") + 254];
};
/* Without a port of 0. */
struct endpoint_text endpoint_text(const struct endpoint *endpoint);

struct address address_of(const struct sockaddr *socket);
bool address_within(const struct address *address, const struct address *network, int prefix);
/* False for loopback, private, link-local, multicast, reserved, and IPv4 inside IPv6. */
bool address_is_public(const struct address *address);
