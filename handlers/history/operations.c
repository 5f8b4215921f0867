#include "proto/history_fields.h"
#include "proto/operation.h"

worker_handler history_list;

/* clang-format off */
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
    { 0 },
};
/* clang-format on */
