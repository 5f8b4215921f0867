/* An MCP request: the body, then after NULs its three headers. */
#include "fcgi/mcp/message.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    const char *parts[4] = { text };
    for (size_t i = 1; i < COUNT_OF(parts) && strchr(parts[i - 1], '\0') < text + size; i++)
        parts[i] = strchr(parts[i - 1], '\0') + 1;
    const struct mcp_headers headers = { parts[1], parts[2], parts[3] };

    json_auto_t *body = NULL;
    struct error err;
    struct rpc_message message;
    struct rpc_fault fault = { 0 };
    if (json_parse(text, strlen(text), &body, &err) < 0)
        return;
    if (rpc_parse(body, &message, &fault) == 0 && mcp_is_stateless(&message, &headers))
        mcp_check_stateless(&message, &headers, &fault);

    json_auto_t *response = rpc_response(message.id, "error", fault.error ?: json_null());
    assert(response);
}
