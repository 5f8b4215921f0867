#include "core/sandbox/runtime.h"

#include "core/attachments.h"
#include "lib/text.h"
#include "proto/errors.h"
#include "proto/rootless.h"
#include "proto/runsc.h"
#include "proto/sandbox_fields.h"

int runtime_gvisor_available(struct error *err)
{
    if (is_rootless())
        return error_set(err, ERROR_CANNOT_RUN,
                         "a rootless server has no gvisor runtime; run Hutch as root");
    const char *fault = runsc_fault();
    return fault ? error_set(err, ERROR_CANNOT_RUN, "the gvisor runtime cannot run, because %s",
                             fault)
                 : 0;
}

enum sandbox_runtime runtime_of(const struct sandbox_settings *settings)
{
    return text_equal(settings->runtime, GVISOR) ? RUNTIME_GVISOR : RUNTIME_NATIVE;
}

static bool forbids(const struct tenant_settings *tenant, const struct sandbox_settings *settings)
{
    return text_equal(tenant->required_runtime, GVISOR) && runtime_of(settings) != RUNTIME_GVISOR;
}

bool runtime_is_forbidden(const struct sandbox *sandbox)
{
    owned_tenant_settings struct tenant_settings tenant = sandbox_tenant_settings(sandbox);
    return forbids(&tenant, &sandbox->settings);
}

int runtime_apply_policy(const struct tenant_settings *tenant, const json_t *arguments,
                         struct sandbox_settings *settings, struct error *err)
{
    if (!forbids(tenant, settings))
        return 0;
    if (json_object_get(arguments, "runtime"))
        return error_set(err, EACCES,
                         "the tenant requires the gvisor runtime; leave \"runtime\" out, or ask "
                         "the operator");
    settings->runtime = GVISOR;
    return 0;
}

static int refuse_setting(const char *name, struct error *err)
{
    return error_set(err, EINVAL,
                     "the gvisor runtime has no \"%s\"; do without, or use the native runtime",
                     name);
}

int runtime_check_settings(const struct sandbox_settings *settings, struct error *err)
{
    if (runtime_of(settings) != RUNTIME_GVISOR)
        return 0;

    if (json_array_size(settings->mounts) > 0)
        return refuse_setting("mounts", err);
    if (json_array_size(settings->devices) > 0)
        return refuse_setting("devices", err);
    if (settings->noexec)
        return refuse_setting("noexec", err);
    if (settings->memory < (int64_t)GVISOR_MEMORY_MIN)
        return error_set(err, EINVAL,
                         "the gvisor runtime needs a \"memory\" of at least %s, because its kernel "
                         "counts against that",
                         size_text(GVISOR_MEMORY_MIN).text);
    return 0;
}

static int check_workspace(const struct sandbox *sandbox, struct error *err)
{
    json_auto_t *mounts = attachments_mount_points(sandbox, MOUNTS_ALL);
    if (json_array_size(mounts) == 0)
        return 0;
    return error_set(err, EINVAL,
                     "the gvisor runtime has no \"mounts\", and --workspace gives this sandbox "
                     "one; use a sandbox of another name, or the native runtime");
}

int runtime_check_start(const struct sandbox *sandbox, struct error *err)
{
    if (runtime_is_forbidden(sandbox))
        return error_set(err, EACCES,
                         "the tenant requires the gvisor runtime; PATCH /v1/sandboxes/%s with "
                         "{\"runtime\": \"gvisor\"}",
                         sandbox->id);
    if (runtime_of(&sandbox->settings) != RUNTIME_GVISOR)
        return 0;
    if (runtime_check_settings(&sandbox->settings, err) < 0 || check_workspace(sandbox, err) < 0)
        return error_result(err);
    return runtime_gvisor_available(err);
}

bool runtime_can_conform(const struct sandbox *sandbox, const struct sandbox_settings *with_gvisor)
{
    struct error ignored;
    return runtime_is_forbidden(sandbox) && !sandbox_has_processes(sandbox) &&
           runtime_check_settings(with_gvisor, &ignored) == 0 &&
           check_workspace(sandbox, &ignored) == 0;
}
