/* `hutch snapshot`. */
#include "cli/changes.h"
#include "cli/manage.h"
#include "cli/pager.h"
#include "lib/codec.h"
#include "lib/io.h"
#include "lib/text.h"

#define ROUTE "/v1/snapshots"

/* The options that were given, with the operand as `key`. */
static json_t *arguments_of(const struct management *management, const char *key,
                            const char *const *options)
{
    json_t *arguments = options_named(management->options, options);
    if (key)
        json_set_text(arguments, key, management->name);
    if (management->sandbox)
        json_set_text(arguments, "sandbox", management->sandbox);
    return arguments;
}

/* For a route that takes no `sandbox`, which then says only whose name is meant. */
static struct management pinned(const struct management *management)
{
    struct management copy = *management;
    copy.api.sandbox = management->sandbox;
    return copy;
}

static int list(const struct management *management, json_t **result, struct error *err)
{
    return manage_call(management, "GET", ROUTE, NULL,
                       arguments_of(management, NULL, CHOICES("sandbox")), result, err);
}

static int create(const struct management *management, json_t **result, struct error *err)
{
    return manage_call(management, "POST", ROUTE, NULL,
                       arguments_of(management, "name", CHOICES("sandbox")), result, err);
}

static int show_patch(const json_t *options, const char *text, struct error *err)
{
    FILE *patch = fmemopen((char *)text, strlen(text), "r");
    if (!patch)
        return error_errno(err, "read the patch");
    output_begin_paged(options);
    print_patch(patch);
    fclose(patch);
    return output_end(err);
}

static int diff(const struct management *management, json_t **result, struct error *err)
{
    json_t *arguments = arguments_of(management, "from", CHOICES("sandbox", "to", "path", "patch"));
    json_auto_t *answer = NULL;
    if (manage_call(management, "POST", "/v1/tools/snapshot_diff", NULL, arguments, &answer, err) <
        0)
        return error_result(err);
    if (json_get_flag(management->options, "json")) {
        *result = json_incref(answer);
        return 0;
    }

    const char *patch = json_get_text(answer, "patch");
    if (!patch)
        print_table(json_object_get(answer, "changes"), CHOICES("kind", "path"));
    else if (show_patch(management->options, patch, err) < 0)
        return error_result(err);
    if (json_get_text(answer, "message"))
        complain(json_get_text(answer, "message"));
    return 0;
}

static int restore(const struct management *management, json_t **result, struct error *err)
{
    json_auto_t *sandbox = NULL;
    if (manage_call(management, "POST", "/v1/tools/snapshot_restore", NULL,
                    arguments_of(management, "snapshot", CHOICES("sandbox")), &sandbox, err) < 0)
        return error_result(err);
    if (json_get_flag(management->options, "json")) {
        *result = json_incref(sandbox);
        return 0;
    }

    if (json_get_text(sandbox, "previousSnapshot"))
        printf("What it replaced is saved as %s.\n", json_get_text(sandbox, "previousSnapshot"));
    complain_of_paths(sandbox, "notRestored", "skipped");
    if (json_get_text(sandbox, "message"))
        complain(json_get_text(sandbox, "message"));
    return 0;
}

static int set_shared(const struct management *management, bool shared, json_t **result,
                      struct error *err)
{
    const struct management in_sandbox = pinned(management);
    return manage_call(&in_sandbox, "PATCH", ROUTE, management->name,
                       json_pack("{sb}", "shared", shared), result, err);
}

static int share(const struct management *management, json_t **result, struct error *err)
{
    return set_shared(management, true, result, err);
}

static int stop_sharing(const struct management *management, json_t **result, struct error *err)
{
    return set_shared(management, false, result, err);
}

static int discard(const struct management *management, json_t **result, struct error *err)
{
    const struct management in_sandbox = pinned(management);
    return manage_call(&in_sandbox, "DELETE", ROUTE, management->name, NULL, result, err);
}

static bool write_out(struct request *request, const char *bytes, size_t size)
{
    (void)request;
    return write_all(STDOUT_FILENO, bytes, size) == 0;
}

static int export(const struct management *management, json_t **result, struct error *err)
{
    (void)result;
    if (isatty(STDOUT_FILENO))
        return error_set(err, EINVAL, "an export is a tar.gz; send it to a file with >FILE");

    owned_buffer struct buffer path = { 0 };
    buffer_add_text(&path, ROUTE "/");
    url_add_encoded(&path, management->name, "");
    buffer_add_text(&path, "/export");

    owned_request struct request request = { .take = write_out };
    const struct management in_sandbox = pinned(management);
    request_init(&request, &in_sandbox.api, "GET", path.data);
    return request_perform(&request, err);
}

static int import(const struct management *management, json_t **result, struct error *err)
{
    if (isatty(STDIN_FILENO))
        return error_set(err, EINVAL, "give the export as input, with <FILE");

    json_auto_t *name = json_lossy(management->name, strlen(management->name));
    owned_buffer struct buffer path = { 0 };
    buffer_add_text(&path, ROUTE "/import");
    path_add_query(&path, "name", name);
    path_add_query(&path, "image", json_object_get(management->options, "image"));
    path_add_query(&path, "disk", json_object_get(management->options, "disk"));

    owned_request struct request request = { 0 };
    request_init(&request, &management->api, "POST", path.data);
    curl_easy_setopt(request.curl, CURLOPT_UPLOAD, 1L); /* of standard input */
    return request_perform(&request, err)
               ?: json_parse(request.body.data, request.body.size, result, err);
}

static int run_snapshot(const struct invocation *invocation, struct error *err)
{
    static const struct verb verbs[] = {
        { "ls", "list", false, list },     { "create", "take", true, create },
        { "diff", NULL, true, diff },      { "restore", NULL, true, restore },
        { "share", NULL, true, share },    { "unshare", NULL, true, stop_sharing },
        { "rm", "delete", true, discard }, { "export", NULL, true, export },
        { "import", NULL, true, import },  { 0 },
    };
    return manage(invocation, verbs,
                  CHOICES("id", "name", "kind", "sandbox", "size", "createdAt", "detail"), err);
}

/* clang-format off */
const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "ls | create|diff|restore|share|unshare|rm|export|import NAME",
    .summary = "Save a sandbox's files, see what changed, and go back.",
    .details = "NAME may be an id. export writes to standard output, and import reads standard input.\n\n"
               "  hutch snapshot create before\n"
               "  hutch snapshot diff before --patch\n"
               "  hutch snapshot export before >before.tar.gz",
    .options = FIELDS(
        { .name = "sandbox", .aliases = "s", .type = FIELD_NAME, .help = "Id or name. $HUTCH_SANDBOX" },
        { .name = "to", .help = "diff: another snapshot, not the sandbox now." },
        { .name = "path", .help = "diff: only this file or folder." },
        { .name = "patch", .aliases = "p", .type = FIELD_FLAG, .help = "diff: print a unified diff." },
        PAGER_OPTIONS,
        { .name = "image", .help = "import: lay it over this image." },
        { .name = "disk", .help = "import: the most that it may unpack to." },
        JSON_OPTION,
        SERVER_OPTIONS),
    .least_operands = 1,
    .most_operands = 2,
    .run = run_snapshot,
};
/* clang-format on */
