/* `hutch diff`. */
#include "cli/changes.h"
#include "cli/history/selection.h"
#include "cli/pager.h"
#include "lib/text.h"

/* As with diff(1). */
#define EXIT_DIFFERENT 1
#define EXIT_TROUBLE 2

/* The lines with which the server begins a patch that lacks something. */
#define LEFT_OUT "# Left out: "

static int select_entry(struct selection *selection, const char *id, struct error *err)
{
    owned_mem char *previous = xformat("%s^", id);
    if (json_array_size(selection->checkpoints) > 0)
        return error_set(err, EINVAL, "give either --change or checkpoints to compare");
    return selection_add_checkpoint(selection, previous, err)
               ?: selection_add_checkpoint(selection, id, err);
}

/* It leaves `checkpoints` empty if there is nothing to undo. */
static int select_last_entry(struct selection *selection, struct error *err)
{
    owned_buffer struct buffer route = { 0 };
    buffer_add_text(&route, "/v1/history?last=true");
    path_add_query(&route, "paths", selection->paths);

    json_auto_t *page = NULL;
    if (api_call(&selection->api, "GET", route.data, NULL, &page, err) < 0)
        return error_result(err);
    if (!json_get_flag(page, "enabled"))
        return error_set(err, EINVAL, "history is off in this sandbox");

    const json_t *last = json_array_get(json_object_get(page, "entries"), 0);
    json_array_append(selection->checkpoints, json_object_get(last, "previous"));
    json_array_append(selection->checkpoints, json_object_get(last, "id"));
    return 0;
}

static int compare(const struct selection *selection, bool with_patch, json_t **result,
                   struct error *err)
{
    if (json_array_size(selection->checkpoints) == 0) {
        *result = json_pack("{s[] sb}", "changes", "truncated", false);
        return 0;
    }
    json_auto_t *arguments =
        json_pack("{sO sO* sb}", "from", json_array_get(selection->checkpoints, 0), "to",
                  json_array_get(selection->checkpoints, 1), "patch", with_patch);
    return selection_call(selection, "snapshot_diff", arguments, result, err);
}

static int show_list(const struct selection *selection, const json_t *options, bool *differs,
                     struct error *err)
{
    bool as_json = json_get_flag(options, "json");
    json_auto_t *result = NULL;
    if (compare(selection, as_json && !json_get_flag(options, "name-status"), &result, err) < 0)
        return error_result(err);

    *differs = json_array_size(json_object_get(result, "changes")) > 0;
    if (as_json) {
        print_json(result);
    } else {
        output_begin_paged(options);
        print_changes(result);
    }
    if (output_end(err) < 0)
        return error_result(err);
    if (!as_json && json_get_text(result, "message"))
        complain(json_get_text(result, "message"));
    return json_get_flag(result, "truncated") ? EXIT_INCOMPLETE : 0;
}

static bool store_bytes(struct request *request, const char *bytes, size_t size)
{
    return fwrite(bytes, 1, size, request->context) == size;
}

/* All of it first, so that a failure prints no part, and a slow reader keeps no server waiting. */
static int download_patch(const struct selection *selection, FILE *into, struct error *err)
{
    owned_buffer struct buffer route = { 0 };
    buffer_add_text(&route, "/v1/history/patch");
    path_add_query(&route, "from", json_array_get(selection->checkpoints, 0));
    path_add_query(&route, "to", json_array_get(selection->checkpoints, 1));
    path_add_query(&route, "paths", selection->paths);

    owned_request struct request request = { .take = store_bytes, .context = into };
    request_init(&request, &selection->api, "GET", route.data);
    int status = request_perform(&request, err);
    if (ferror(into) || fseek(into, 0, SEEK_SET) < 0)
        return error_errno(err, "store the patch in /tmp");
    return status;
}

/* Reads up to the patch itself. */
static json_t *read_left_out(FILE *patch)
{
    json_t *notes = json_array();
    owned_mem char *line = NULL;
    size_t capacity = 0;
    off_t start = 0;
    for (ssize_t size; (size = getline(&line, &capacity, patch)) > 0 && text_after(line, LEFT_OUT);
         start += size)
        json_array_append_new(
            notes, json_lossy(line + strlen(LEFT_OUT), strcspn(line, "\n") - strlen(LEFT_OUT)));
    fseeko(patch, start, SEEK_SET);
    return notes;
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static int show_patch(const struct selection *selection, const json_t *options, bool *differs,
                      struct error *err)
{
    owned_by(close_file) FILE *patch = tmpfile();
    if (!patch)
        return error_errno(err, "make a file in /tmp");
    if (json_array_size(selection->checkpoints) > 0 && download_patch(selection, patch, err) < 0)
        return error_result(err);

    json_auto_t *left_out = read_left_out(patch);
    output_begin_paged(options);
    print_patch(patch);
    *differs = ftello(patch) > 0;
    if (output_end(err) < 0)
        return error_result(err);

    int status = 0;
    size_t index;
    json_t *note;
    json_array_foreach (left_out, index, note) {
        owned_mem char *message = xformat("left out %s", json_string_value(note));
        complain(message);
        if (strstr(message, " (not saved"))
            status = EXIT_INCOMPLETE;
    }
    return status;
}

static int run_diff(const struct invocation *invocation, struct error *err)
{
    const json_t *options = invocation->options;
    const char *entry = json_get_text(options, "change");
    owned_selection struct selection selection = { 0 };
    if (selection_open(options, invocation->operands, 2, &selection, err) < 0 ||
        (entry && select_entry(&selection, entry, err) < 0) ||
        (json_array_size(selection.checkpoints) == 0 && select_last_entry(&selection, err) < 0))
        return error_result(err);

    bool differs = false;
    bool as_list = json_get_flag(options, "json") || json_get_flag(options, "name-status");
    int status = (as_list ? show_list : show_patch)(&selection, options, &differs, err);
    return status ?: differs && json_get_flag(options, "exit-code") ? EXIT_DIFFERENT : 0;
}

/* clang-format off */
const struct command diff_command = {
    .name = "diff",
    .operands = "[FROM [TO]] [PATH]...",
    .summary = "Show changes to a workspace, as a patch for git apply.",
    .details = "Without checkpoints it shows the entry that `hutch undo` would revert, and with one\n"
               "all that changed since. CHECKPOINT^ is the one before. The patch leaves out .git and\n"
               "generated folders unless a PATH names them, and says so on standard error.\n"
               PATHS_HELP "\n\n"
               "It exits with 2 for a failure, and with 3 if a file is missing because it was not\n"
               "saved, or a list is cut.\n\n"
               "  hutch diff\n"
               "  hutch diff ck_0123456789ab src >changes.patch",
    .options = FIELDS(
        { .name = "change", .aliases = "c", .help = "What the entry of this checkpoint changed." },
        { .name = "name-status", .type = FIELD_FLAG, .help = "Only list the paths." },
        { .name = "exit-code", .type = FIELD_FLAG, .help = "Exit with 1 if anything differs." },
        PAGER_OPTIONS,
        SELECTION_OPTIONS),
    .most_operands = INT_MAX,
    .failure = EXIT_TROUBLE,
    .run = run_diff,
};
/* clang-format on */
