#include "fcgi/mcp/methods.h"

#include "core/tools.h"
#include "fcgi/mcp/session.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/mcp.h"
#include "proto/version.h"

#define LIST_TTL_MS 60000

static json_t *server_info(void)
{
    return json_pack("{ss ss ss}", "name", "hutch", "title", "Hutch", "version", HUTCH_VERSION);
}

static json_t *capabilities(void)
{
    return json_pack("{s{} s{} s{}}", "tools", "resources", "prompts");
}

static json_t *initialize(struct exchange *exchange)
{
    const char *asked = json_get_text(exchange->message.params, "protocolVersion");
    const char *version =
        text_in(asked, MCP_HANDSHAKE_VERSIONS) ? asked : MCP_HANDSHAKE_VERSIONS[0];

    /* A client can do without a session, and on a full disk it is needed to delete files. */
    char session[SESSION_ID_SIZE];
    struct error err;
    if (session_open(exchange->caller, version, session, &err) == 0)
        http_header(exchange->http, "Mcp-Session-Id", "%s", session);
    else
        log_warn("a client goes without a session: %s", err.text);

    return json_pack("{ss so so so}", "protocolVersion", version, "capabilities", capabilities(),
                     "serverInfo", server_info(), "instructions", mcp_instructions(exchange));
}

static json_t *discover(struct exchange *exchange)
{
    return json_pack("{s[s] so so}", "supportedVersions", MCP_STATELESS_VERSION, "capabilities",
                     capabilities(), "instructions", mcp_instructions(exchange));
}

static json_t *list_tools(struct exchange *exchange)
{
    const json_t *cursor = json_object_get(exchange->message.params, "cursor");
    if (json_string_length(cursor) > 0) {
        rpc_fail(&exchange->fault, 200, RPC_INVALID_PARAMS,
                 "unknown cursor; the list has one page");
        return NULL;
    }
    return json_pack("{so}", "tools", tools_describe(exchange->tools, exchange->caller->tools));
}

static json_t *read_resource(struct exchange *exchange)
{
    rpc_fail(&exchange->fault, 200,
             exchange->stateless ? RPC_INVALID_PARAMS : RPC_RESOURCE_NOT_FOUND,
             "there is no such resource; read files with the tool file_read");
    json_object_set_new(exchange->fault.error, "data",
                        json_pack("{ss*}", "uri", json_get_text(exchange->message.params, "uri")));
    return NULL;
}

static json_t *get_prompt(struct exchange *exchange)
{
    rpc_fail(&exchange->fault, 200, RPC_INVALID_PARAMS, "there is no such prompt");
    return NULL;
}

/* No change to a list is announced, so nothing is granted and the stream ends at once. */
static json_t *listen(struct exchange *exchange)
{
    json_auto_t *meta = json_pack("{sO}", MCP_META "subscriptionId", exchange->message.id);
    json_auto_t *acknowledgement = json_pack("{ss ss s{s{} sO}}", "jsonrpc", "2.0", "method",
                                             "notifications/subscriptions/acknowledged", "params",
                                             "notifications", "_meta", meta);

    struct error ignored;
    http_send_event(exchange->http, "message", NULL, acknowledgement, &ignored);
    return json_pack("{sO}", "_meta", meta);
}

enum era { HANDSHAKE = 1, STATELESS = 2, BOTH = HANDSHAKE | STATELESS };

static const struct method {
    const char *name;
    enum era eras;
    json_t *(*run)(struct exchange *exchange); /* without one the result is empty */
    const char *empty_list;
    bool cacheable;
} methods[] = {
    { "tools/call", BOTH, .run = mcp_call_tool },
    { "tools/list", BOTH, .run = list_tools, .cacheable = true },
    { "initialize", HANDSHAKE, .run = initialize },
    { "ping", HANDSHAKE, .run = NULL },
    { "server/discover", STATELESS, .run = discover, .cacheable = true },
    { "subscriptions/listen", STATELESS, .run = listen },
    { "resources/list", BOTH, .empty_list = "resources", .cacheable = true },
    { "resources/templates/list", BOTH, .empty_list = "resourceTemplates", .cacheable = true },
    { "resources/read", BOTH, .run = read_resource },
    { "prompts/list", BOTH, .empty_list = "prompts", .cacheable = true },
    { "prompts/get", BOTH, .run = get_prompt },
};

static void add_stateless_fields(const struct method *method, json_t *result)
{
    json_set_text(result, "resultType", "complete");
    if (!json_object_get(result, "_meta"))
        json_object_set_new(result, "_meta", json_object());
    json_object_set_new(json_object_get(result, "_meta"), MCP_META "serverInfo", server_info());

    if (method->cacheable) {
        json_set_integer(result, "ttlMs", LIST_TTL_MS);
        json_set_text(result, "cacheScope", "private");
    }
}

json_t *mcp_run_method(struct exchange *exchange)
{
    enum era era = exchange->stateless ? STATELESS : HANDSHAKE;

    for (const struct method *method = methods; method < methods + COUNT_OF(methods); method++) {
        if (!text_equal(method->name, exchange->message.method) || !(method->eras & era))
            continue;

        json_t *result = method->run ? method->run(exchange) : json_object();
        if (method->empty_list)
            json_object_set_new(result, method->empty_list, json_array());
        if (result && exchange->stateless)
            add_stateless_fields(method, result);
        return result;
    }

    rpc_fail(&exchange->fault, exchange->stateless ? 404 : 200, RPC_METHOD_NOT_FOUND,
             "unknown method \"%.100s\"", exchange->message.method);
    return NULL;
}
