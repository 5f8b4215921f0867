#include "lib/address.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "lib/text.h"

struct range {
    struct address start;
    int prefix;
};

/* IANA's special-purpose addresses, and the one at which Azure's hosts answer their guests. */
static const struct range special[] = {
    { { AF_INET, { 0 } }, 8 },
    { { AF_INET, { 10 } }, 8 },
    { { AF_INET, { 100, 64 } }, 10 },
    { { AF_INET, { 127 } }, 8 },
    { { AF_INET, { 168, 63, 129, 16 } }, 32 },
    { { AF_INET, { 169, 254 } }, 16 },
    { { AF_INET, { 172, 16 } }, 12 },
    { { AF_INET, { 192, 0, 0 } }, 24 },
    { { AF_INET, { 192, 0, 2 } }, 24 },
    { { AF_INET, { 192, 88, 99 } }, 24 },
    { { AF_INET, { 192, 168 } }, 16 },
    { { AF_INET, { 198, 18 } }, 15 },
    { { AF_INET, { 198, 51, 100 } }, 24 },
    { { AF_INET, { 203, 0, 113 } }, 24 },
    { { AF_INET, { 224 } }, 3 },
    { { AF_INET6, { 0x20, 0x01 } }, 23 },
    { { AF_INET6, { 0x20, 0x01, 0x0d, 0xb8 } }, 32 },
    { { AF_INET6, { 0x20, 0x02 } }, 16 },
    { { AF_INET6, { 0x3f, 0xff } }, 20 },
};

static const struct range global_ipv6 = { { AF_INET6, { 0x20 } }, 3 };

bool address_within(const struct address *address, const struct address *network, int prefix)
{
    for (int bit = 0; bit < prefix; bit++) {
        if ((address->bytes[bit / 8] ^ network->bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    }
    return address->family && address->family == network->family;
}

bool address_is_public(const struct address *address)
{
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        if (address_within(address, &special[i].start, special[i].prefix))
            return false;
    }
    return address->family == AF_INET ||
           address_within(address, &global_ipv6.start, global_ipv6.prefix);
}

struct address address_of(const struct sockaddr *socket)
{
    struct address address = { socket->sa_family };
    if (socket->sa_family == AF_INET)
        memcpy(address.bytes, &((const struct sockaddr_in *)socket)->sin_addr, 4);
    else if (socket->sa_family == AF_INET6)
        memcpy(address.bytes, &((const struct sockaddr_in6 *)socket)->sin6_addr, 16);
    else
        address.family = 0;
    return address;
}

static bool take_address(int family, const char *host, struct endpoint *endpoint)
{
    if (inet_pton(family, host, endpoint->address.bytes) != 1)
        return false;
    endpoint->address.family = family;
    return inet_ntop(family, endpoint->address.bytes, endpoint->host, sizeof(endpoint->host));
}

static bool take_name(char *host, struct endpoint *endpoint)
{
    size_t size = strlen(host) - text_ends_with(host, ".");
    host[size] = '\0';
    if (size == 0 || size >= sizeof(endpoint->host))
        return false;

    for (size_t i = 0; i < size; i++) {
        bool separates = host[i] == '.' && i > 0 && i + 1 < size && host[i + 1] != '.';
        if (!separates && !isalnum((unsigned char)host[i]) && !strchr("-_", host[i]))
            return false;
        endpoint->host[i] = (char)tolower((unsigned char)host[i]);
    }
    return inet_aton(host, &(struct in_addr){ 0 }) == 0;
}

bool endpoint_parse(const char *text, int default_port, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){ .port = default_port };
    if (take_address(AF_INET6, text, endpoint))
        return true;

    bool bracketed = text[0] == '[';
    size_t size = strcspn(text, bracketed ? "]" : ":");
    if (bracketed && !text[size])
        return false;
    owned_mem char *host = xstrndup(text + bracketed, size - bracketed);

    const char *rest = text + size + bracketed;
    int64_t port = default_port;
    if (*rest && (*rest != ':' || !parse_count(rest + 1, &port) || port < 1 || port > UINT16_MAX))
        return false;
    endpoint->port = (int)port;
    return take_address(bracketed ? AF_INET6 : AF_INET, host, endpoint) ||
           (!bracketed && take_name(host, endpoint));
}

struct endpoint_text endpoint_text(const struct endpoint *endpoint)
{
    struct endpoint_text result;
    bool bracketed = endpoint->address.family == AF_INET6;
    int size =
        snprintf(result.text, sizeof(result.text), bracketed ? "[%s]" : "%s", endpoint->host);
    if (endpoint->port)
        snprintf(result.text + size, sizeof(result.text) - (size_t)size, ":%d",
                 (uint16_t)endpoint->port);
    return result;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    const char *host = endpoint->host;
    if (endpoint->address.family)
        return text_after(host, "127.") || text_equal(host, "::1");
    return text_equal(host, "localhost") || text_ends_with(host, ".localhost");
}
