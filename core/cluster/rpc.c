#include "core/cluster/rpc.h"

#include "core/cluster/call_message.h"
#include "lib/log.h"
#include "proto/node.h"
#include "store/tables/nodes.h"

#define BRIEF_SECONDS 2

int rpc_begin(struct node_connection *connection, const struct node_request *request,
              struct error *err)
{
    *connection = CONNECTION_TO(request->node, request->call);
    if (request->brief)
        connection->deadline = deadline_in(BRIEF_SECONDS);

    json_auto_t *message = request->call ? call_pack(request->call) : json_object();
    json_set_text(message, NODE_METHOD_KEY, request->method);
    json_object_set_new(message, "arguments",
                        json_pack("{ss* ss* ss* ss sb}", "sandbox", request->sandbox, "snapshot",
                                  request->snapshot, "tenant", request->tenant, "from", node_name(),
                                  "hasHistory", request->has_history));
    return node_connect(connection, message, false, err);
}

static int rpc_end(struct node_connection *connection, json_t *result, struct error *err)
{
    owned_frame struct frame last = { 0 };
    return node_receive(connection, &last, err) ?: node_take_outcome(&last, result, err);
}

int rpc_run(const struct node_request *request, json_t *result, struct error *err)
{
    owned_node_connection struct node_connection connection;
    return rpc_begin(&connection, request, err) ?: rpc_end(&connection, result, err);
}

void rpc_broadcast(const char *method, const char *tenant_id)
{
    json_auto_t *peers = NULL;
    struct error err;
    if (nodes_select_peers(&peers, &err) < 0)
        return;

    size_t count = json_array_size(peers);
    owned_mem struct node_connection *connections = xzalloc((count + 1) * sizeof(*connections));
    for (size_t i = 0; i < count; i++) {
        const struct node_request request = { json_array_get(peers, i), method, .tenant = tenant_id,
                                              .brief = true };
        rpc_begin(&connections[i], &request, &err);
    }
    for (size_t i = 0; i < count; i++) {
        if (connections[i].fd >= 0 && rpc_end(&connections[i], NULL, &err) < 0)
            log_info("%s did not take \"%s\": %s", json_get_text(connections[i].node, "node"),
                     method, err.text);
        node_disconnect(&connections[i]);
    }
}
