#include "proto/operation.h"

worker_handler system_ready, system_env, system_tools;
guest_handler ticket_redeem, guest_disk, guest_idle, guest_egress, guest_denied, guest_save;

/* clang-format off */
const struct operation system_operations[] = {
    {
        .name = "system_ready",
        .title = "Readiness",
        .help = "The state of each part of the server. Answers 503 while any is down. While "
                "a resource is low, it answers 200 with the status `pressure`.",
        .result = FIELDS(
            { .name = "status", .choices = CHOICES("ok", "pressure") },
            { .name = "database", .help = "`full` while it takes no new rows, audit entries included." },
            { .name = "redis" },
            { .name = "supervisor" },
            { .name = "relay" },
            { .name = "clerk" },
            { .name = "disk", .choices = CHOICES("ok", "low") },
            { .name = "inodes", .choices = CHOICES("ok", "low") },
            { .name = "memory", .choices = CHOICES("ok", "low") },
            { .name = "pids", .choices = CHOICES("ok", "low") }),
        .route = { "GET", "/readyz" },
        .access = ACCESS_PUBLIC,
        .effect = EFFECT_NONE,
        IN_WORKER(system_ready),
    },
    {
        .name = "system_env",
        .title = "Versions and limits",
        .help = "Versions, the caller, and the limits in force.",
        .result = FIELDS(
            { .name = "version" },
            { .name = "kernel" },
            { .name = "architecture" },
            { .name = "cgroupVersion", .type = FIELD_INTEGER },
            { .name = "workspace" },
            { .name = "timezone" },
            { .name = "tenant" },
            { .name = "user" },
            { .name = "role", .help = "Of the key that asked." },
            { .name = "mcpVersions", .type = FIELD_WORDS },
            { .name = "libraries", .type = FIELD_ENV },
            { .name = "limits", .type = FIELD_OBJECT },
            { .name = "packages", .type = FIELD_WORDS, .help = "What @packages stands for." },
            { .name = "mounts", .type = FIELD_LIST, .help = "The host's folders in your sandboxes.",
              .fields = FIELDS({ .name = "folder" }, { .name = "sandbox" }, { .name = "path" },
                               { .name = "readOnly", .type = FIELD_FLAG }) },
            { .name = "sandboxDefaults", .type = FIELD_OBJECT }),
        .route = { "GET", "/v1/system/env" },
        .access = ACCESS_AGENT,
        .effect = EFFECT_NONE,
        IN_WORKER(system_env),
    },
    {
        .name = "system_tools",
        .title = "List the tools",
        .help = "The tools, as MCP lists them. Each is also POST /v1/tools/{name}.",
        .result = FIELDS({ .name = "tools", .type = FIELD_LIST }),
        .route = { "GET", "/v1/tools" },
        .access = ACCESS_AGENT,
        .effect = EFFECT_NONE,
        IN_WORKER(system_tools),
    },

    /* What Hutch's own parts ask of a guest. */
    { .name = "guest_attach", IN_GUEST(ticket_redeem) },
    { .name = "guest_disk", IN_GUEST(guest_disk) },
    { .name = "guest_idle", .result = FIELDS({ .name = "idleMs", .type = FIELD_INTEGER }),
      IN_GUEST(guest_idle) },
    { .name = "guest_egress", IN_GUEST(guest_egress) },
    { .name = "guest_denied", IN_GUEST(guest_denied) },
    { .name = "guest_save", .result = FIELDS({ .name = "more", .type = FIELD_FLAG }),
      .effect = EFFECT_NONE, IN_GUEST(guest_save) },
    { 0 },
};
/* clang-format on */
