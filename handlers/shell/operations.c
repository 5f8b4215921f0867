#include "handlers/shell/fields.h"

guest_handler shell_exec, shell_background, shell_check;
worker_handler shell_background_recorded, shell_check_recorded;
renderer render_job, render_job_started;

/* clang-format off */
#define COMMAND_ARGUMENT                                                                           \
    { .name = "command", .required = true, .most = REQUEST_BODY_LIMIT, .help = "Run by bash." }
#define WORK_DIR_ARGUMENT { .name = "workDir", .help = "Default: /workspace." }
#define ENV_ARGUMENT { .name = "env", .type = FIELD_ENV, .help = "Extra environment variables." }

const struct operation shell_operations[] = {
    {
        .name = "shell_exec",
        .title = "Run a command",
        .help = "Run a bash command as root in an isolated Linux sandbox and wait for it. Files "
                "last between calls. For servers and long builds use shell_background.",
        .arguments = FIELDS(
            COMMAND_ARGUMENT,
            { .name = "timeout", .type = FIELD_NUMBER, .fallback = "30", .least = 0.01, .most = 300,
              .help = "Seconds until it is killed." },
            WORK_DIR_ARGUMENT,
            ENV_ARGUMENT,
            { .name = "stdin", .verbatim = true, .most = REQUEST_BODY_LIMIT,
              .help = "Its standard input." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(COMMAND_RESULT),
        .tool = true,
        .route = { "POST", "/v1/shell/exec" },
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .open_world = true,
        IN_GUEST(shell_exec),
        RENDERED_BY(render_command),
    },
    {
        .name = "shell_background",
        .title = "Start a job",
        .help = "Start a bash command as a job, with no timeout, and return at once. Follow it "
                "with shell_check.",
        .arguments = FIELDS(
            COMMAND_ARGUMENT,
            { .name = "id", .type = FIELD_NAME, .help = "A name for the job." },
            WORK_DIR_ARGUMENT,
            ENV_ARGUMENT,
            SANDBOX_ARGUMENT),
        .result = FIELDS(JOB_RECORD(true), MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .open_world = true,
        IN_WORKER(shell_background_recorded),
        IN_GUEST(shell_background),
        RENDERED_BY(render_job_started),
    },
    {
        .name = "shell_check",
        .title = "Check a job",
        .help = "Get a job's status and output, or the rest of a truncated output. Without id, "
                "list the jobs.",
        .arguments = FIELDS(
            { .name = "id", .aliases = "pid|outputId", .type = FIELD_NAME,
              .help = "A job's id or pid, or an outputId." },
            { .name = "offset", .type = FIELD_INTEGER, .least = -0x1p53,
              .help = "Byte to read from: the last nextOffset, or negative for the tail." },
            { .name = "wait", .type = FIELD_NUMBER, .most = 300,
              .help = "Seconds to wait for the end or, with offset, for new output." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(
            JOB_RECORD(false),
            { .name = "output", .verbatim = true, .help = "Both streams, as they came." },
            { .name = "nextOffset", .type = FIELD_INTEGER },
            { .name = "truncated", .type = FIELD_FLAG, .help = "More is ready at nextOffset." },
            { .name = "dropped", .type = FIELD_INTEGER,
              .help = "Bytes before this output that are no longer kept." },
            OUTPUTS_RESULT,
            { .name = "jobs", .type = FIELD_LIST, .fields = job_record_fields },
            MESSAGE_RESULT),
        .tool = true,
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .effect = EFFECT_NONE,
        .idempotent = true,
        IN_WORKER(shell_check_recorded),
        IN_GUEST(shell_check),
        RENDERED_BY(render_job),
    },
    { 0 },
};
/* clang-format on */
