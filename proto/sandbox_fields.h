/* What the sandbox, snapshot and tenant families share. */
#pragma once

#include "proto/operation.h"
#include "proto/supervisor.h"

#define SNAPSHOT_NAME_LIMIT 200
#define CHECKPOINTS_KEPT 50
#define NATIVE "native"
#define GVISOR "gvisor"

extern const struct field sandbox_fields[];

/* clang-format off */
#define TENANT_ARGUMENT                                                                            \
    { .name = "tenant", .type = FIELD_NAME, .help = "For the operator: another tenant's." }

#define NETWORK_FIELDS FIELDS(                                                                     \
    { .name = "mode", .choices = CHOICES("none", "allowlist", "open"),                             \
      .help = "open is any public address." },                                                     \
    { .name = "allow", .type = FIELD_WORDS, .help = "host, host:port, *.domain or @packages." })
#define NETWORK_ARGUMENT(text)                                                                     \
    { .name = "network", .type = FIELD_OBJECT, .fields = NETWORK_FIELDS, .help = (text) }

#define RUNTIME_ARGUMENT(text)                                                                     \
    { .name = "runtime", .choices = CHOICES(NATIVE, GVISOR), .help = (text) }

/* These have no defaults of their own, because a tenant may. See core/sandbox/settings.c. */
#define LIMIT_ARGUMENTS                                                                            \
    { .name = "cpus", .type = FIELD_NUMBER, .least = SANDBOX_CPUS_MIN, .most = SANDBOX_CPUS_MAX,   \
      .help = "May be a fraction." },                                                              \
    { .name = "memory", .type = FIELD_SIZE, .least = SANDBOX_MEMORY_MIN,                           \
      .most = SANDBOX_MEMORY_MAX, .help = "Such as \"512m\"." },                                   \
    { .name = "pids", .type = FIELD_INTEGER, .least = SANDBOX_PIDS_MIN, .most = SANDBOX_PIDS_MAX,  \
      .help = "Most processes and threads." },                                                     \
    { .name = "disk", .type = FIELD_SIZE, .least = SANDBOX_DISK_MIN, .most = SANDBOX_DISK_MAX,     \
      .help = "Limit on what it writes." },                                                        \
    { .name = "ttl", .type = FIELD_INTEGER, .most = 1e9,                                           \
      .help = "Seconds from creation to deletion; 0 for never." },                                 \
    { .name = "idleTimeout", .type = FIELD_INTEGER, .most = 1e9,                                   \
      .help = "Seconds without calls, jobs or streams to a stop; 0 for never." },                  \
    { .name = "history", .type = FIELD_FLAG, .help = "false turns undo off." },                    \
    { .name = "checkpoints", .type = FIELD_FLAG,                                                   \
      .help = "Each call that changes files leaves a snapshot." },                                 \
    { .name = "maxCheckpoints", .type = FIELD_INTEGER, .least = 1, .most = 1000,                   \
      .help = "How many are kept. Default: 50." }

#define SETTING_ARGUMENTS                                                                          \
    { .name = "image", .type = FIELD_NAME, .help = "Its base image." },                            \
    RUNTIME_ARGUMENT("gvisor has a kernel of its own: safer, and slower."),                        \
    LIMIT_ARGUMENTS,                                                                               \
    { .name = "shmSize", .type = FIELD_SIZE, .least = SANDBOX_SHM_MIN,                             \
      .most = SANDBOX_MEMORY_MAX, .help = "Size of /dev/shm. Default: half of memory." },          \
    { .name = "env", .type = FIELD_ENV, .help = "Variables for every command." },                  \
    { .name = "browserPolicies", .type = FIELD_OBJECT, .most = 32 * KIB,                           \
      .help = "Chromium policies, such as URLBlocklist." },                                        \
    { .name = "readOnlyRoot", .type = FIELD_FLAG,                                                  \
      .help = "Only /workspace, /tmp and caches are writable." },                                  \
    { .name = "noexec", .type = FIELD_FLAG, .help = "No program runs from those places." },        \
    { .name = "dropCapabilities", .type = FIELD_FLAG, .help = "Root has no special powers." },     \
    { .name = "protect", .type = FIELD_WORDS,                                                      \
      .help = "Paths in the workspace to keep read-only, such as .git." }
/* clang-format on */
