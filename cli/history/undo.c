/* `hutch undo` and `hutch apply`, which change a workspace by its history. */
#include "cli/changes.h"
#include "cli/history/selection.h"
#include "cli/pager.h"
#include "lib/text.h"

#define EXIT_CONFLICT 4

/* clang-format off */
#define WRITING_OPTIONS                                                                            \
    { .name = "dry-run", .aliases = "n", .type = FIELD_FLAG, .help = "Only say what would change." }, \
    COLOUR_OPTION, SELECTION_OPTIONS
#define STATUS_HELP                                                                                \
    "It exits with 3 if it had to skip some of the paths, and with 4 for conflicts, in\n"       \
    "which case it has changed nothing."
/* clang-format on */

/* A refusal names only the first conflicts, so they are asked for again as a dry run's result. */
static int call_or_list_conflicts(const struct selection *selection, const char *tool,
                                  json_t *arguments, json_t **result, struct error *err)
{
    int status = selection_call(selection, tool, arguments, result, err);
    if (status != -EBUSY)
        return status;

    struct error ignored;
    json_set_flag(arguments, "dryRun", true);
    selection_call(selection, tool, arguments, result, &ignored);
    return json_array_size(json_object_get(*result, "conflicts")) > 0 ? 0 : status;
}

static void print_outcome(const json_t *result, const char *done, bool is_dry_run)
{
    if (json_array_size(json_object_get(result, "conflicts")) > 0) {
        complain_of_paths(result, "conflicts", "conflict in");
        complain("nothing was changed; to do the rest, repeat the command with the other paths");
        return;
    }

    print_changes(result);
    const char *message = json_get_text(result, "message");
    if (is_dry_run) {
        print_plain(stdout, message ?: "");
        putchar('\n');
    } else if (json_array_size(json_object_get(result, "changes")) == 0) {
        puts("No file was changed.");
    } else {
        print_plain(stdout, done);
        putchar('\n');
    }
    fflush(stdout);
    complain_of_paths(result, "notRestored", "skipped");
    if (message && !is_dry_run)
        complain(message);
}

static int finish(const json_t *options, const json_t *result, const char *done, struct error *err)
{
    output_begin(options);
    if (json_get_flag(options, "json"))
        print_json(result);
    else
        print_outcome(result, done, json_get_flag(options, "dry-run"));

    if (output_end(err) < 0)
        return error_result(err);
    if (json_array_size(json_object_get(result, "conflicts")) > 0)
        return EXIT_CONFLICT;
    return json_array_size(json_object_get(result, "notRestored")) > 0 ? EXIT_INCOMPLETE : 0;
}

static int restore(const struct invocation *invocation, struct error *err)
{
    const json_t *options = invocation->options;
    owned_selection struct selection selection = { 0 };
    if (selection_open(options, invocation->operands, 0, &selection, err) < 0 ||
        selection_add_checkpoint(&selection, json_get_text(options, "to"), err) < 0)
        return error_result(err);

    const char *checkpoint = json_text(json_array_get(selection.checkpoints, 0));
    json_auto_t *arguments = json_pack("{ss sO*}", "snapshot", checkpoint, "dryRun",
                                       json_object_get(options, "dry-run"));
    json_auto_t *result = NULL;
    if (selection_call(&selection, "snapshot_restore", arguments, &result, err) < 0)
        return error_result(err);
    owned_mem char *done = xformat("Restored %s. `hutch undo` takes that back.", checkpoint);
    return finish(options, result, done, err);
}

static int run_undo(const struct invocation *invocation, struct error *err)
{
    const json_t *options = invocation->options;
    if (json_get_text(options, "to"))
        return restore(invocation, err);

    owned_selection struct selection selection = { 0 };
    if (selection_open(options, invocation->operands, 1, &selection, err) < 0)
        return error_result(err);

    json_auto_t *arguments =
        json_pack("{sO* sO*}", "checkpoint", json_array_get(selection.checkpoints, 0), "dryRun",
                  json_object_get(options, "dry-run"));
    json_auto_t *result = NULL;
    if (call_or_list_conflicts(&selection, "workspace_undo", arguments, &result, err) < 0)
        return error_result(err);

    owned_buffer struct buffer done = { 0 };
    buffer_printf(&done, "Undid %s.", json_get_text(result, "undone") ?: "");
    if (json_get_text(result, "earlier"))
        buffer_printf(&done, " To go further back: hutch undo %s",
                      json_get_text(result, "earlier"));
    return finish(options, result, done.data, err);
}

static int run_apply(const struct invocation *invocation, struct error *err)
{
    const json_t *options = invocation->options;
    const char *fork = invocation->operands[0];
    if (!text_is_name(fork))
        return error_set(err, EINVAL, "that is not a sandbox's name; `hutch ls` lists them");

    owned_selection struct selection selection = { 0 };
    if (selection_open(options, invocation->operands + 1, 0, &selection, err) < 0)
        return error_result(err);

    json_auto_t *arguments =
        json_pack("{ss sO*}", "from", fork, "dryRun", json_object_get(options, "dry-run"));
    json_auto_t *result = NULL;
    if (call_or_list_conflicts(&selection, "workspace_apply", arguments, &result, err) < 0)
        return error_result(err);
    owned_mem char *done = xformat("Applied %s. `hutch undo` takes that back.", fork);
    return finish(options, result, done, err);
}

/* clang-format off */
const struct command undo_command = {
    .name = "undo",
    .operands = "[CHECKPOINT] [PATH]...",
    .summary = "Revert a change to a workspace, and keep later work.",
    .details = "By default it reverts the last entry of `hutch history` that was not made on the host.\n"
               "An undo is an entry too, so a second one reverses the first. No process ends, and\n"
               "what was changed on the host stays. CHECKPOINT^ is the one before.\n"
               PATHS_HELP "\n\n" STATUS_HELP "\n\n"
               "  hutch undo\n"
               "  hutch undo ck_0123456789ab src/main.c\n"
               "  hutch undo --to ck_0123456789ab",
    .options = FIELDS(
        { .name = "to", .help = "Instead, revert all that came after this checkpoint." },
        WRITING_OPTIONS),
    .most_operands = INT_MAX,
    .run = run_undo,
};

const struct command apply_command = {
    .name = "apply",
    .operands = "FORK [PATH]...",
    .summary = "Merge what a fork changed into this sandbox's workspace.",
    .details = PATHS_HELP "\n\n" STATUS_HELP "\n\n"
               "  hutch create attempt --fork default\n"
               "  hutch apply attempt",
    .options = FIELDS(WRITING_OPTIONS),
    .least_operands = 1,
    .most_operands = INT_MAX,
    .run = run_apply,
};
/* clang-format on */
