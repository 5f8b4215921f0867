#include "proto/operation.h"

worker_handler audit_list, audit_export, audit_metrics;

/* clang-format off */
#define FILTERS                                                                                    \
    { .name = "tenant", .type = FIELD_NAME, .help = "Only this tenant's." },                       \
    { .name = "user", .type = FIELD_USER, .help = "Only this user's." },                           \
    { .name = "sandbox", .type = FIELD_NAME, .help = "Id, or your name for it." },                 \
    { .name = "operation", .type = FIELD_NAME, .help = "Such as shell_exec, egress or request." }, \
    { .name = "outcome", .type = FIELD_NAME, .help = "Such as ok, denied or unauthorized." },      \
    { .name = "requestId", .type = FIELD_NAME, .help = "From the header X-Request-Id." },          \
    { .name = "since", .most = 64, .help = "A time or a date." },                                  \
    { .name = "until", .most = 64, .help = "A time or a date, itself left out." }

const struct operation audit_operations[] = {
    {
        .name = "audit_list",
        .title = "Read the audit trail",
        .help = "Newest first. A member sees their own and their sandboxes', an admin the "
                "tenant's, the operator all.",
        .arguments = FIELDS(
            FILTERS,
            { .name = "limit", .type = FIELD_INTEGER, .fallback = "100", .least = 1, .most = 1000,
              .help = "Entries in one page." },
            { .name = "cursor", .type = FIELD_INTEGER, .least = 1, .help = "The last nextCursor." }),
        .result = FIELDS(
            { .name = "entries", .type = FIELD_LIST, .fields = FIELDS(
                { .name = "id", .type = FIELD_INTEGER }, { .name = "time" },
                { .name = "requestId" }, { .name = "address" }, { .name = "tenant" },
                { .name = "user" }, { .name = "key" }, { .name = "sandbox" },
                { .name = "operation" }, { .name = "detail" }, { .name = "outcome" },
                { .name = "exitCode", .type = FIELD_INTEGER },
                { .name = "durationMs", .type = FIELD_INTEGER },
                { .name = "count", .type = FIELD_INTEGER },
                { .name = "checkpoint", .help = "The checkpoint that the call left." }) },
            { .name = "nextCursor", .type = FIELD_INTEGER }),
        .route = { "GET", "/v1/audit" },
        .access = ACCESS_AGENT,
        .effect = EFFECT_NONE,
        .polled = true,
        IN_WORKER(audit_list),
    },
    {
        .name = "audit_export",
        .title = "Export the audit trail",
        .help = "The same entries, all of them, as JSON lines.",
        .arguments = FIELDS(FILTERS),
        .route = { "GET", "/v1/audit/export" },
        .access = ACCESS_AGENT,
        .flow = FLOW_DOWNLOAD,
        .effect = EFFECT_NONE,
        IN_WORKER(audit_export),
    },
    {
        .name = "audit_metrics",
        .title = "Metrics",
        .help = "For the operator, in Prometheus's text format.",
        .route = { "GET", "/v1/metrics" },
        .access = ACCESS_OPERATOR,
        .flow = FLOW_DOWNLOAD,
        .effect = EFFECT_NONE,
        IN_WORKER(audit_metrics),
    },
    { 0 },
};
/* clang-format on */
