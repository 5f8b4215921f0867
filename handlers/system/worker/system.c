#include <sys/utsname.h>

#include "core/attachments.h"
#include "core/cluster.h"
#include "core/pressure.h"
#include "core/sandbox/agents.h"
#include "core/sandbox/pins.h"
#include "core/sandbox/settings.h"
#include "core/tools.h"
#include "lib/io.h"
#include "lib/socket.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/layout.h"
#include "proto/mcp.h"
#include "proto/settings.h"
#include "proto/version.h"
#include "store/redis/redis.h"
#include "store/sql/sql.h"

#define PROBE_SECONDS 2

worker_handler system_ready, system_env, system_tools;

/* `hutch up` holds the sockets, so connecting proves nothing. A live service hangs up on EOF. */
static bool service_answers(const char *path, int type)
{
    struct error ignored;
    owned_fd int service = socket_dial(path, type, &ignored);
    return service >= 0 && shutdown(service, SHUT_WR) == 0 &&
           wait_for(service, POLLIN, deadline_in(PROBE_SECONDS));
}

int system_ready(struct call *call, json_t *result, struct error *err)
{
    (void)call;
    const struct {
        const char *name;
        bool up;
    } services[] = {
        { "database", cluster->is_ready() },
        { "redis", redis_takes_writes() },
        { "supervisor", service_answers(SUPERVISOR_SOCKET, SOCK_SEQPACKET) },
        { "relay", service_answers(RELAY_SOCKET, SOCK_STREAM) },
        { "clerk", service_answers(BACKGROUND_SOCKET, SOCK_STREAM) },
    };

    owned_buffer struct buffer states = { 0 };
    bool ready = true;
    json_set_text(result, "status", "ok");
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        json_set_text(result, services[i].name, "ok");
        buffer_printf(&states, "%s%s %s", i ? ", " : "", services[i].name,
                      services[i].up ? "ok" : "down");
        ready &= services[i].up;
    }

    if (sql_is_full())
        json_object_update_new(result,
                               json_pack("{ss ss}", "status", "pressure", "database", "full"));

    /* Pressure fails no check: a balancer would drop the node that the operator must reach. */
    for (int i = 0; i < RESOURCE_COUNT; i++) {
        bool is_low = pressure_on(i).is_low;
        json_set_text(result, resource_names[i], is_low ? "low" : "ok");
        if (is_low) {
            json_set_text(result, "status", "pressure");
            buffer_printf(&states, ", %s low", resource_names[i]);
        }
    }
    return ready ? 0 : error_set(err, ERROR_UNAVAILABLE, "not ready: %s", states.data);
}

static json_t *limits(void)
{
    json_t *all = json_object();
    json_set_integer(all, "requestsPerSecond", settings.rate_limit);
    json_set_integer(all, "requestBody", REQUEST_BODY_LIMIT);
    json_set_integer(all, "jsonDepth", JSON_DEPTH_LIMIT);
    json_set_integer(all, "jsonValues", JSON_VALUE_LIMIT);
    json_set_integer(all, "restOutput", REST_BUDGET);
    json_set_integer(all, "mcpOutput", MCP_BUDGET);
    return all;
}

static void add_mounts(const struct sandbox *sandbox, json_t *into)
{
    const struct attachment_list list = attachments_of(sandbox);
    each_attached (one, &list) {
        if (one->path && !one->is_device)
            json_array_append_new(into, json_pack("{ss ss ss sb}", "folder", one->source, "sandbox",
                                                  sandbox->name, "path", one->path, "readOnly",
                                                  one->read_only));
    }
}

/* The default sandbox comes first, and counts even before its first call has made it. */
static int describe_mounts(const struct caller *caller, json_t *result, struct error *err)
{
    json_auto_t *rows = NULL;
    if (json_object_size(json_object_get(settings.attachments, "mounts")) == 0)
        return 0;
    if (sandboxes_of_user(caller->user_id, &rows, err) < 0)
        return error_result(err);

    json_t *mounts = json_array();
    json_auto_t *others = json_array();
    bool has_default = false;
    each_sandbox (sandbox, rows) {
        bool is_default = text_equal(sandbox.name, DEFAULT_SANDBOX);
        has_default |= is_default;
        if (pins_reach(caller, &sandbox))
            add_mounts(&sandbox, is_default ? mounts : others);
    }
    if (!has_default && !caller->sandboxes)
        add_mounts(&(struct sandbox){ .owner = caller->user_id, .name = DEFAULT_SANDBOX }, mounts);

    json_array_extend(mounts, others);
    return json_object_set_new(result, "mounts", mounts);
}

int system_env(struct call *call, json_t *result, struct error *err)
{
    struct utsname host;
    if (uname(&host) < 0)
        return error_errno(err, "uname");

    json_t *versions = json_pack("[s]", MCP_STATELESS_VERSION);
    for (const char *const *version = MCP_HANDSHAKE_VERSIONS; *version; version++)
        json_array_append_new(versions, json_string(*version));

    json_set_text(result, "version", HUTCH_VERSION);
    json_set_text(result, "kernel", host.release);
    json_set_text(result, "architecture", host.machine);
    json_set_integer(result, "cgroupVersion", settings.cgroups.version == CGROUP_V2 ? 2 : 1);
    json_set_text(result, "workspace", "/workspace");
    json_set_text(result, "timezone", settings.timezone);
    json_set_text(result, "tenant", call->caller->tenant);
    json_set_text(result, "user", call->caller->user);
    json_set_text(result, "role", call->caller->role);
    json_object_set_new(result, "mcpVersions", versions);
    json_t *libraries = json_pack("{ss}", "jansson", jansson_version_str());
    json_object_update_new(libraries, sql_describe_library());
    json_object_set_new(result, "libraries", libraries);
    json_object_set_new(result, "limits", limits());
    json_object_set_new(result, "packages", json_deep_copy(settings.packages));

    owned_settings struct sandbox_settings defaults = { 0 };
    if (describe_mounts(call->caller, result, err) < 0 ||
        sandbox_default_settings(call, &defaults, err) < 0)
        return error_result(err);
    defaults.env = NULL;
    return json_object_set_new(result, "sandboxDefaults", sandbox_settings_json(&defaults));
}

int system_tools(struct call *call, json_t *result, struct error *err)
{
    (void)err;
    return json_object_set_new(result, "tools", tools_describe(NULL, call->caller->tools));
}
