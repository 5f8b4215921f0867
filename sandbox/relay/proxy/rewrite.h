/* A request's head as its server gets it. */
#pragma once

#include "lib/address.h"
#include "sandbox/relay/proxy/request.h"

/* Where a CONNECT, or a request for an http:// URL, asks to go. */
bool rewrite_read_target(const struct request_head *head, struct endpoint *endpoint);
/* For the endpoint that was read from it, or for the upstream proxy on the way there. */
int rewrite_plain(struct request_head *head, const struct endpoint *endpoint, bool to_proxy,
                  struct error *err);
/* For a host that has secrets, whose values it puts in. */
int rewrite_intercepted(struct request_head *head, const struct endpoint *endpoint,
                        const char *sandbox, struct error *err);
