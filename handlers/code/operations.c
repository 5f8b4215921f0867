#include "handlers/shell/fields.h"

guest_handler code_run;

/* clang-format off */
const struct operation code_operations[] = {
    {
        .name = "code_run",
        .title = "Run code",
        .help = "Run Python, Node.js or bash code in /workspace.",
        .arguments = FIELDS(
            { .name = "language", .required = true, .help = "One of python, nodejs and bash.",
              .choices = CHOICES("python|python3|py", "nodejs|javascript|node|js", "bash|sh|shell") },
            { .name = "code", .required = true, .most = REQUEST_BODY_LIMIT, .help = "The program." },
            { .name = "timeout", .type = FIELD_NUMBER, .fallback = "30", .least = 0.01, .most = 120,
              .help = "Seconds until it is stopped." },
            SANDBOX_ARGUMENT),
        .result = FIELDS(COMMAND_RESULT, OUTPUTS_RESULT),
        .tool = true,
        .route = { "POST", "/v1/code/execute" },
        .access = ACCESS_MEMBER,
        .target = TARGET_GUEST,
        .open_world = true,
        IN_GUEST(code_run),
        RENDERED_BY(render_command),
    },
    { 0 },
};
/* clang-format on */
