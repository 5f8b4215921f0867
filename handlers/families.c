/* Every family of operations, in the order in which callers see them. */
#include "proto/operation.h"

extern const struct operation shell_operations[], file_operations[], code_operations[],
    browser_operations[], sandbox_operations[], snapshot_operations[], history_operations[],
    image_operations[], port_operations[], app_operations[], tenant_operations[],
    secret_operations[], audit_operations[], event_operations[], system_operations[],
    project_operations[], node_operations[], custom_operations[];

const struct operation *const operation_families[] = {
    shell_operations,
    file_operations,
    code_operations,
    browser_operations,
    sandbox_operations,
    snapshot_operations,
    history_operations,
    image_operations,
    port_operations,
    app_operations,
    tenant_operations,
    secret_operations,
    audit_operations,
    event_operations,
    system_operations,
    project_operations,
    node_operations,
    custom_operations,
    NULL,
};
