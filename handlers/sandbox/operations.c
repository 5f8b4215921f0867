#include "handlers/operation.h"
#include "sandbox/supervisor/protocol.h"

worker_handler sandbox_create, sandbox_list, sandbox_get, sandbox_stop, sandbox_start,
    sandbox_delete;

/* clang-format off */
#define WHICH_SANDBOX                                                                              \
    FIELDS({ .name = "sandbox", .aliases = "id|name", .type = FIELD_NAME, .required = true,        \
             .help = "Its id or name." })

static const struct field sandbox_fields[] = {
    { .name = "id", .required = true },
    { .name = "name", .required = true },
    { .name = "state", .required = true, .choices = CHOICES("running", "stopped", "failed") },
    { .name = "reason", .help = "Why it is not running." },
    { .name = "image" },
    { .name = "cpus", .type = FIELD_NUMBER },
    { .name = "memory", .type = FIELD_INTEGER },
    { .name = "pids", .type = FIELD_INTEGER },
    { .name = "disk", .type = FIELD_INTEGER },
    { .name = "shmSize", .type = FIELD_INTEGER },
    { .name = "network", .type = FIELD_OBJECT,
      .fields = FIELDS({ .name = "mode", .choices = CHOICES("none") }) },
    { .name = "browserPolicies", .type = FIELD_OBJECT },
    { .name = "createdAt" },
    { 0 },
};

const struct operation sandbox_operations[] = {
    {
        .name = "sandbox_create",
        .title = "Create a sandbox",
        .help = "Create another isolated sandbox, and pass its id or name to other tools as "
                "`sandbox`. You have a default one without this.",
        .arguments = FIELDS(
            { .name = "name", .type = FIELD_NAME, .help = "Your name for it." },
            { .name = "image", .type = FIELD_NAME, .fallback = "default", .help = "Its base image." },
            { .name = "cpus", .type = FIELD_NUMBER, .fallback = "2", .least = SANDBOX_CPUS_MIN,
              .most = SANDBOX_CPUS_MAX, .help = "CPU limit; may be a fraction." },
            { .name = "memory", .type = FIELD_SIZE, .fallback = "2g", .least = SANDBOX_MEMORY_MIN,
              .most = SANDBOX_MEMORY_MAX, .help = "Memory limit, such as \"512m\"." },
            { .name = "pids", .type = FIELD_INTEGER, .fallback = "1024", .least = SANDBOX_PIDS_MIN,
              .most = SANDBOX_PIDS_MAX, .help = "Most processes and threads." },
            { .name = "disk", .type = FIELD_SIZE, .fallback = "10g", .least = SANDBOX_DISK_MIN,
              .most = SANDBOX_DISK_MAX, .help = "Limit on what it writes." },
            { .name = "shmSize", .type = FIELD_SIZE, .least = SANDBOX_SHM_MIN,
              .most = SANDBOX_MEMORY_MAX, .help = "Size of /dev/shm. Default: half of memory." },
            { .name = "env", .type = FIELD_ENV, .help = "Variables for every command." },
            { .name = "browserPolicies", .type = FIELD_OBJECT, .most = 32 * KIB,
              .help = "Chromium policies, such as URLBlocklist." },
            { .name = "network", .type = FIELD_OBJECT, .help = "Only loopback is available.",
              .fields = FIELDS({ .name = "mode", .choices = CHOICES("none"), .help = "none" }) }),
        .result = sandbox_fields,
        .tool = true,
        .route = { "POST", "/v1/sandboxes" },
        .creates = true,
        .access = ACCESS_MEMBER,
        .effect = EFFECT_ADDITIVE,
        IN_WORKER(sandbox_create),
    },
    {
        .name = "sandbox_list",
        .title = "List sandboxes",
        .help = "List your sandboxes with their state and limits.",
        .result = FIELDS({ .name = "sandboxes", .type = FIELD_LIST, .fields = sandbox_fields }),
        .tool = true,
        .route = { "GET", "/v1/sandboxes" },
        .access = ACCESS_MEMBER,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_WORKER(sandbox_list),
    },
    {
        .name = "sandbox_delete",
        .title = "Delete a sandbox",
        .help = "Delete a sandbox with all its files and processes.",
        .arguments = WHICH_SANDBOX,
        .result = FIELDS({ .name = "id", .required = true }),
        .tool = true,
        .route = { "DELETE", "/v1/sandboxes/{sandbox}" },
        .access = ACCESS_MEMBER,
        .target = TARGET_RECORD,
        .idempotent = true,
        IN_WORKER(sandbox_delete),
    },
    {
        .name = "sandbox_get",
        .title = "Get a sandbox",
        .help = "Its state and the limits in force.",
        .arguments = WHICH_SANDBOX,
        .result = sandbox_fields,
        .route = { "GET", "/v1/sandboxes/{sandbox}" },
        .access = ACCESS_MEMBER,
        .target = TARGET_RECORD,
        .effect = EFFECT_NONE,
        IN_WORKER(sandbox_get),
    },
    {
        .name = "sandbox_stop",
        .title = "Stop a sandbox",
        .help = "End its processes and keep its files. The next call in it starts it again.",
        .arguments = WHICH_SANDBOX,
        .result = sandbox_fields,
        .route = { "POST", "/v1/sandboxes/{sandbox}/stop" },
        .access = ACCESS_MEMBER,
        .target = TARGET_RECORD,
        IN_WORKER(sandbox_stop),
    },
    {
        .name = "sandbox_start",
        .title = "Start a sandbox",
        .help = "Start a stopped or failed sandbox.",
        .arguments = WHICH_SANDBOX,
        .result = sandbox_fields,
        .route = { "POST", "/v1/sandboxes/{sandbox}/start" },
        .access = ACCESS_MEMBER,
        .target = TARGET_RECORD,
        .effect = EFFECT_ADDITIVE,
        IN_WORKER(sandbox_start),
    },
    { 0 },
};
/* clang-format on */
