#pragma once

#include "core/auth/identity.h"
#include "fcgi/http/http.h"
#include "fcgi/mcp/message.h"

struct exchange {
    struct http *http;
    const struct caller *caller;
    const char *session; /* checked, if there is one */
    const char *tools;   /* the selection in the URL */
    bool stateless, may_stream;
    struct rpc_message message;
    struct rpc_fault fault;
};

/*
 * Runs a request. Returns its result; or NULL with the fault set; or NULL alone when it was
 * cancelled and gets no response. It may have begun an event stream.
 */
json_t *mcp_run_method(struct exchange *exchange);
json_t *mcp_call_tool(struct exchange *exchange);
/* The text that tells a model about the sandbox that its calls will reach. It creates none. */
json_t *mcp_instructions(const struct exchange *exchange);
