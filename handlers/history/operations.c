#include "proto/diff_rows.h"
#include "proto/history_fields.h"
#include "proto/operation.h"

worker_handler history_list, history_patch, workspace_undo, workspace_apply;
guest_handler guest_rewrite;
renderer render_rewrite;

/* clang-format off */
#define REWRITE_ARGUMENTS                                                                          \
    { .name = "paths", .aliases = "path", .type = FIELD_WORDS, .help = "Only these." },            \
    { .name = "dryRun", .type = FIELD_FLAG, .help = "Only list changes and conflicts." },          \
    SANDBOX_ARGUMENT

#define REWRITE_RESULT                                                                             \
    { .name = "changes", .type = FIELD_LIST, .fields = diff_row_fields },                          \
    { .name = "notRestored", .type = FIELD_LIST, .fields = path_reason_fields,                     \
      .help = "Paths that are left as they were." },                                               \
    { .name = "conflicts", .type = FIELD_LIST, .fields = path_reason_fields,                       \
      .help = "With dryRun." },                                                                    \
    { .name = "truncated", .type = FIELD_FLAG },                                                   \
    MESSAGE_RESULT

const struct operation history_operations[] = {
    {
        .name = "history_list",
        .title = "List the history",
        .help = "List the changes to /workspace, newest first. It does not start the sandbox.",
        .arguments = FIELDS(
            { .name = "limit", .type = FIELD_INTEGER, .fallback = "50", .least = 1,
              .most = HISTORY_PAGE_LIMIT, .help = "How many entries." },
            { .name = "before", .type = FIELD_NAME, .help = "Only those below this checkpoint." },
            { .name = "paths", .aliases = "path", .type = FIELD_WORDS,
              .help = "Only those that changed these files or folders." },
            { .name = "last", .type = FIELD_FLAG,
              .help = "Only the one that a plain workspace_undo would revert." },
            { .name = "fold", .type = FIELD_FLAG,
              .help = "Of a run in which a job only added to its log, only the newest." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(
            { .name = "entries", .type = FIELD_LIST, .fields = history_entry_fields },
            { .name = "next", .help = "Pass it as `before` for older entries." },
            { .name = "enabled", .type = FIELD_FLAG },
            { .name = "size", .type = FIELD_INTEGER, .help = "Its bytes on the server's disk." },
            MESSAGE_RESULT),
        .follows = "snapshot_list",
        .route = { "GET", "/v1/history" },
        .access = ACCESS_AGENT,
        .effect = EFFECT_NONE,
        .idempotent = true,
        .polled = true,
        IN_WORKER(history_list),
    },
    {
        .name = "history_patch",
        .title = "Download a patch",
        .help = "The whole patch between two checkpoints, for `git apply` in /workspace.",
        .arguments = FIELDS(
            { .name = "from", .type = FIELD_NAME, .required = true, .help = "A checkpoint." },
            { .name = "to", .type = FIELD_NAME, .help = "Another. Default: the workspace now." },
            { .name = "paths", .aliases = "path", .type = FIELD_WORDS, .help = "Only these." },
            SANDBOX_ARGUMENT),
        .follows = "snapshot_diff",
        .route = { "GET", "/v1/history/patch" },
        .access = ACCESS_AGENT,
        .flow = FLOW_DOWNLOAD,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_WORKER(history_patch),
    },
    {
        .name = "workspace_undo",
        .title = "Undo a change",
        .help = "Revert one change to /workspace and keep later work, or name the conflicts. No "
                "process ends.",
        .arguments = FIELDS(
            { .name = "checkpoint", .aliases = "id", .type = FIELD_NAME,
              .help = "The change's id. Default: the last." },
            REWRITE_ARGUMENTS),
        .result = FIELDS(
            { .name = "undone", .help = "The entry that was reverted." },
            { .name = "earlier", .help = "Undo this one to go further back." },
            REWRITE_RESULT),
        .tool = true,
        .route = { "POST", "/v1/history/undo" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        IN_WORKER(workspace_undo),
        RENDERED_BY(render_rewrite),
    },
    {
        .name = "workspace_apply",
        .title = "Apply a fork's changes",
        .help = "Merge what a fork changed in /workspace into this sandbox, or name the conflicts.",
        .arguments = FIELDS(
            { .name = "from", .type = FIELD_NAME, .required = true, .help = "The fork's id or name." },
            REWRITE_ARGUMENTS),
        .result = FIELDS(REWRITE_RESULT),
        .tool = true,
        .route = { "POST", "/v1/history/apply" },
        .access = ACCESS_AGENT,
        .target = TARGET_GUEST,
        IN_WORKER(workspace_apply),
        RENDERED_BY(render_rewrite),
    },
    {
        .name = "guest_rewrite", /* see proto/rewrite.h */
        .result = FIELDS(
            { .name = "done", .type = FIELD_FLAG },
            { .name = "guessesAuthors", .type = FIELD_FLAG },
            { .name = "refused", .type = FIELD_LIST, .fields = FIELDS(
                { .name = "step", .type = FIELD_INTEGER },
                { .name = "reason", .type = FIELD_INTEGER }) }),
        IN_GUEST(guest_rewrite),
    },
    { 0 },
};
/* clang-format on */
