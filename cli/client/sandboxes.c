/* `hutch ls`, `create` and `rm`. */
#include <inttypes.h>
#include <limits.h>

#include "cli/api.h"
#include "lib/text.h"
#include "proto/network.h"

static struct size_text size_of(const json_t *object, const char *key)
{
    return size_text((uint64_t)json_get_integer(object, key));
}

static void print_sandboxes(const json_t *sandboxes)
{
    printf("%-20s %-20s %-8s %5s %9s %9s  %-20s  %s\n", "NAME", "ID", "STATE", "CPUS", "MEMORY",
           "DISK", "CREATED", "USER");

    size_t index;
    json_t *each;
    json_array_foreach (sandboxes, index, each) {
        printf("%-20s %-20s %-8s %5g %9s %9s  %.19sZ  %s\n", json_get_text(each, "name"),
               json_get_text(each, "id"), json_get_text(each, "state"),
               json_get_number(each, "cpus"), size_of(each, "memory").text,
               size_of(each, "disk").text, json_get_text(each, "createdAt"),
               json_get_text(each, "user"));
    }
}

static void print_entries(const json_t *listing)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(listing, "entries"), index, entry) {
        printf("%s %12" PRId64 "  ", json_get_text(entry, "mode"), json_get_integer(entry, "size"));
        print_plain(stdout, json_get_text(entry, "name"));
        puts(json_get_flag(entry, "isDir") ? "/" : "");
    }
    if (json_get_text(listing, "message"))
        complain(json_get_text(listing, "message"));
}

static int run_ls(const struct invocation *invocation, struct error *err)
{
    owned_api struct api api = { 0 };
    if (api_open(invocation->options, &api, err) < 0)
        return error_result(err);

    json_auto_t *result = NULL;
    char *path = invocation->operands[0];
    if (path) {
        const char *sandbox = strsep(&path, ":");
        json_auto_t *arguments =
            json_pack("{ss ss? sb}", "sandbox", sandbox, "path", path, "showHidden", true);
        if (api_call(&api, "POST", "/v1/file/list", arguments, &result, err) < 0)
            return error_result(err);
    } else if (api_call(&api, "GET", "/v1/sandboxes", NULL, &result, err) < 0) {
        return error_result(err);
    }

    if (json_get_flag(invocation->options, "json"))
        print_json(result);
    else if (invocation->operands[0])
        print_entries(result);
    else
        print_sandboxes(json_object_get(result, "sandboxes"));
    return 0;
}

static json_t *names_between_commas(const char *text)
{
    json_t *names = text ? json_array() : NULL;
    owned_mem char *copy = xstrdup(text ?: "");
    for (char *rest = copy, *name; (name = strsep(&rest, ", "));) {
        if (*name)
            json_array_append_new(names, json_string(name));
    }
    return names;
}

static int run_create(const struct invocation *invocation, struct error *err)
{
    json_auto_t *settings = json_pack("{ss?}", "name", invocation->operands[0]);
    const char *const passed[] = { "image",   "cpus",     "memory",      "pids",
                                   "disk",    "env",      "ttl",         "noexec",
                                   "protect", "snapshot", "checkpoints", "runtime" };
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        json_object_set(settings, passed[i], json_object_get(invocation->options, passed[i]));
    json_object_set(settings, "readOnlyRoot",
                    json_object_get(invocation->options, "read-only-root"));
    for (const char *const *list = CHOICES("mounts", "devices"); *list; list++)
        json_object_set_new(settings, *list,
                            names_between_commas(json_get_text(invocation->options, *list)));
    if (json_get_flag(invocation->options, "no-history"))
        json_set_flag(settings, "history", false);
    json_object_set(settings, "idleTimeout", json_object_get(invocation->options, "idle-timeout"));
    json_object_set(settings, "dropCapabilities",
                    json_object_get(invocation->options, "drop-capabilities"));

    json_t *allow = json_object_get(invocation->options, "allow"), *policy = NULL;
    if (allow && policy_of_words(allow, &policy, err) < 0)
        return error_result(err);
    json_object_set_new(settings, "network", policy);

    const char *source = json_get_text(invocation->options, "fork");
    owned_mem char *route = source ? xformat("/v1/sandboxes/%s/fork", source) : NULL;
    owned_api struct api api = { 0 };
    json_auto_t *created = NULL;
    if (api_open(invocation->options, &api, err) < 0 ||
        api_call(&api, "POST", route ?: "/v1/sandboxes", settings, &created, err) < 0)
        return error_result(err);

    if (json_get_flag(invocation->options, "json"))
        print_json(created);
    else
        puts(json_get_text(created, "id"));
    if (json_get_text(created, "message"))
        complain(json_get_text(created, "message"));
    return 0;
}

static int run_rm(const struct invocation *invocation, struct error *err)
{
    owned_api struct api api = { 0 };
    if (api_open(invocation->options, &api, err) < 0)
        return error_result(err);

    json_auto_t *ids = json_array();
    for (char **name = invocation->operands; *name; name++) {
        json_auto_t *arguments = json_pack("{ss}", "sandbox", *name);
        json_auto_t *deleted = NULL;
        if (api_call(&api, "POST", "/v1/tools/sandbox_delete", arguments, &deleted, err) < 0)
            complain(err->text);
        else
            json_array_append(ids, json_object_get(deleted, "id"));
    }

    json_auto_t *result = json_pack("{sO}", "deleted", ids);
    if (json_get_flag(invocation->options, "json"))
        print_json(result);
    return json_array_size(ids) == (size_t)invocation->operand_count ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* clang-format off */
const struct command ls_command = {
    .name = "ls",
    .operands = "[SANDBOX:PATH]",
    .summary = "List sandboxes, or a folder in one.",
    .options = FIELDS(JSON_OPTION, SERVER_OPTIONS),
    .most_operands = 1,
    .run = run_ls,
};

const struct command create_command = {
    .name = "create",
    .operands = "[NAME]",
    .summary = "Create a sandbox, and print its id.",
    .options = FIELDS(
        { .name = "image", .help = "Its base image." },
        { .name = "snapshot", .help = "Or a snapshot to start from." },
        { .name = "fork", .type = FIELD_NAME, .help = "Or a sandbox to copy as it is now." },
        { .name = "runtime", .help = "native, or gvisor for a kernel of its own." },
        { .name = "cpus", .type = FIELD_NUMBER, .help = "CPU limit; may be a fraction." },
        { .name = "memory", .help = "Memory limit, such as 512m." },
        { .name = "pids", .type = FIELD_INTEGER, .help = "Most processes and threads." },
        { .name = "disk", .help = "Limit on what it writes, such as 20g." },
        { .name = "env", .aliases = "e", .type = FIELD_ENV, .help = "NAME=VALUE; may be repeated." },
        { .name = "allow", .type = FIELD_WORDS, .verbatim = true,
          .help = "Its network: hosts, open or none." },
        { .name = "ttl", .type = FIELD_INTEGER, .help = "Seconds until it is deleted." },
        { .name = "idle-timeout", .type = FIELD_INTEGER, .help = "Idle seconds until it is stopped." },
        { .name = "no-history", .type = FIELD_FLAG, .help = "Keep no history, and so no undo." },
        { .name = "checkpoints", .type = FIELD_FLAG, .help = "A snapshot after each change." },
        { .name = "mounts", .help = "Folders of the host, by their names." },
        { .name = "devices", .help = "Devices of the host, by their names." },
        { .name = "read-only-root", .type = FIELD_FLAG, .help = "But for /workspace, /tmp and caches." },
        { .name = "noexec", .type = FIELD_FLAG, .help = "No program runs from those." },
        { .name = "drop-capabilities", .type = FIELD_FLAG, .help = "Root has no special powers." },
        { .name = "protect", .type = FIELD_WORDS, .help = "Paths to keep read-only." },
        JSON_OPTION,
        SERVER_OPTIONS),
    .most_operands = 1,
    .run = run_create,
};

const struct command rm_command = {
    .name = "rm",
    .operands = "SANDBOX...",
    .summary = "Delete sandboxes with all their files.",
    .options = FIELDS(JSON_OPTION, SERVER_OPTIONS),
    .least_operands = 1,
    .most_operands = INT_MAX,
    .run = run_rm,
};
/* clang-format on */
