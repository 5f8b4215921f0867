/* `hutch mcp-config`. */
#include <ctype.h>

#include "cli/api.h"
#include "cli/client/mounted.h"
#include "lib/random.h"
#include "lib/text.h"

static const struct client {
    const char *name, *file;
    const char *servers; /* the key of its JSON; NULL for Codex's TOML */
    bool typed;
    const char *ca_variable;
} clients[] = {
    { "claude-code", ".mcp.json", "mcpServers", true, "NODE_EXTRA_CA_CERTS" },
    { "cursor", ".cursor/mcp.json", "mcpServers", false, "NODE_EXTRA_CA_CERTS" },
    { "vscode", ".vscode/mcp.json", "servers", true, "NODE_EXTRA_CA_CERTS" },
    { "codex", ".codex/config.toml", NULL, false, "CODEX_CA_CERTIFICATE" },
    { "trae", ".trae/mcp.json", "mcpServers", false, "NODE_EXTRA_CA_CERTS" },
};

static const struct field client_field[] = {
    { .name = "CLIENT",
      .required = true,
      .help = "",
      .choices = CHOICES("claude-code|claude|claude code|claudecode", "cursor",
                         "vscode|vs-code|vs code|code", "codex", "trae") },
    { 0 },
};

/* The current folder's name, as far as a sandbox's may follow it. */
static char *project_name(void)
{
    owned_mem char *folder = get_current_dir_name();
    const char *base = folder ? basename(folder) : "";
    char *name = xstrndup(base + strspn(base, "._-"), NAME_MAX_SIZE - sizeof("-12345678"));

    bool faithful = text_is_name(base) && !text_after(base, "sb_") && text_equal(name, base);
    if (faithful)
        return name;

    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    owned_mem char *rough = name;
    const char *start = rough + strspn(rough, "-");
    return xformat("%s-%08x", *start ? start : "project", (unsigned)text_hash(base));
}

/*
 * A person's key stays out of the file: with it an agent could lift its own limits. An earlier
 * run's key cannot be shown again, and may still be in use, so it is left alone.
 */
static int make_agent_key(const struct api *api, const char *client, const char *sandbox,
                          json_t **made, struct error *err)
{
    char suffix[9];
    random_hex(suffix, sizeof(suffix));
    owned_mem char *name = xformat("%s-%.40s-%s", client, sandbox, suffix);
    json_auto_t *wanted = json_pack("{ss ss}", "name", name, "role", "agent");
    if (api_call(api, "POST", "/v1/keys", wanted, made, err) < 0)
        return error_prefix(err, "HUTCH_KEY is not an agent's key, and could not make one");

    fprintf(stderr, "Made a new key for the agent; `hutch key revoke %s` ends it.\n", name);
    if (json_get_text(*made, "expiresAt"))
        fprintf(stderr, "It expires with the key or token in HUTCH_KEY.\n");
    return 0;
}

/* Whether it comes from client.json, where `hutch mcp` finds it too. */
static bool has_servers_key(const struct api *api)
{
    return text_equal(api->agent_key, json_get_text(api->local, "agentKey"));
}

static json_t *over_http(const struct api *api, const char *url, const char *sandbox)
{
    int base = (int)strlen(url) - text_ends_with(url, "/");
    return json_pack("{so s{ss+}}", "url", json_sprintf("%.*s/mcp?sandbox=%s", base, url, sandbox),
                     "headers", "Authorization", "Bearer ", api->agent_key);
}

static json_t *over_stdio(const struct api *api, const char *sandbox)
{
    owned_mem char *self = realpath("/proc/self/exe", NULL);
    owned_mem char *ca_file = api->ca_file ? realpath(api->ca_file, NULL) : NULL;
    owned_mem char *state_dir = api->local ? realpath(api->state_dir, NULL) : NULL;

    json_t *env = api->local
                      ? json_pack("{ss}", "HUTCH_STATE_DIR", state_dir)
                      : json_pack("{ss ss*}", "HUTCH_URL", api->url, "HUTCH_CA_FILE", ca_file);
    if (!has_servers_key(api))
        json_set_text(env, "HUTCH_KEY", api->agent_key);
    return json_pack("{ss s[sss] so}", "command", self, "args", "mcp", "--sandbox", sandbox, "env",
                     env);
}

/* JSON's strings and arrays are TOML's too. */
static void print_toml(const char *table, json_t *values)
{
    printf("[%s]\n", table);

    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        owned_mem char *text = json_is_object(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        owned_mem char *inner =
            xformat("%s.%s", table, text_equal(key, "headers") ? "http_headers" : key);
        if (text)
            printf("%s = %s\n", key, text);
        else
            print_toml(inner, value);
    }
}

static void advise(const struct client *client, const char *sandbox, const json_t *entry,
                   const char *ca_file)
{
    fprintf(stderr, "Put this in %s in your project, which then has the sandbox \"%s\".\n",
            client->file, sandbox);
    if (json_object_get(entry, "headers") ||
        json_object_get(json_object_get(entry, "env"), "HUTCH_KEY"))
        fprintf(stderr, "It holds a key, so keep it out of version control.\n");
    if (ca_file && json_object_get(entry, "url"))
        fprintf(stderr,
                "For HTTPS, start the client with %s=%s\nor use --stdio, which needs no such "
                "setting.\n",
                client->ca_variable, ca_file);
    fputc('\n', stderr);
}

static int run_mcp_config(const struct invocation *invocation, struct error *err)
{
    json_auto_t *given = json_pack("{ss}", "CLIENT", invocation->operands[0]);
    json_auto_t *chosen = NULL;
    owned_api struct api api = { 0 };
    if (arguments_convert(client_field, given, &chosen, err) < 0 ||
        api_open(invocation->options, &api, err) < 0)
        return error_result(err);

    const struct client *client = clients;
    while (client + 1 < clients + COUNT_OF(clients) &&
           !text_equal(client->name, json_get_text(chosen, "CLIENT")))
        client++;

    json_auto_t *caller = NULL;
    if (!has_servers_key(&api) && api_call(&api, "GET", "/v1/session", NULL, &caller, err) < 0)
        return error_result(err);
    const char *named = api.sandbox ?: json_get_text(caller, "sandbox");
    owned_mounted struct mounted here = { 0 };
    if (!named && mounted_find(&api, &here, err) < 0)
        return error_result(err);
    owned_mem char *sandbox =
        named || here.sandbox ? xstrdup(named ?: here.sandbox) : project_name();

    json_auto_t *made = NULL;
    if (caller && !text_equal(json_get_text(caller, "role"), "agent") &&
        make_agent_key(&api, client->name, sandbox, &made, err) < 0)
        return error_result(err);
    api.agent_key = json_get_text(made, "key") ?: api.agent_key;

    bool stdio = json_get_flag(invocation->options, "stdio");
    const char *url =
        json_get_flag(invocation->options, "tls") ? json_get_text(api.local, "tlsUrl") : NULL;
    json_auto_t *entry =
        client->typed ? json_pack("{ss}", "type", stdio ? "stdio" : "http") : json_object();
    json_object_update_new(entry, stdio ? over_stdio(&api, sandbox)
                                        : over_http(&api, url ?: api.url, sandbox));

    advise(client, sandbox, entry, api.ca_file ?: json_get_text(api.local, "caFile"));
    json_auto_t *document =
        client->servers ? json_pack("{s{sO}}", client->servers, "hutch", entry) : NULL;
    if (document)
        print_json(document);
    else
        print_toml("mcp_servers.hutch", entry);
    return 0;
}

/* clang-format off */
const struct command mcp_config_command = {
    .name = "mcp-config",
    .operands = "CLIENT",
    .summary = "Print an MCP client's configuration.",
    .details = "CLIENT is claude-code, cursor, vscode, codex or trae. The project in the current\n"
               "folder gets the sandbox that has it mounted, or else one of its own, named after it,\n"
               "unless $HUTCH_KEY is pinned.\n"
               "The key in it is an agent's: if $HUTCH_KEY is a person's, each run makes a new one.",
    .options = FIELDS(
        SANDBOX_OPTION,
        { .name = "tls", .type = FIELD_FLAG, .help = "Use HTTPS, as another machine must." },
        { .name = "stdio", .type = FIELD_FLAG, .help = "Go through `hutch mcp`." },
        SERVER_OPTIONS),
    .least_operands = 1,
    .most_operands = 1,
    .run = run_mcp_config,
};
/* clang-format on */
