/* What a model is told before its first call. */
#include "core/attachments.h"
#include "core/sandbox/settings.h"
#include "core/sandbox/target.h"
#include "core/tools.h"
#include "fcgi/http/client.h"
#include "fcgi/mcp/methods.h"

static const char basics[] =
    "These tools work in an isolated Debian sandbox where you are root. Your files are in "
    "/workspace, and last between calls. The first call makes your sandbox; you need not create "
    "one. Beyond its own localhost it reaches only allowed hosts, through a proxy that is set up.";

static void add_mounts(const struct sandbox *sandbox, struct buffer *text)
{
    owned_buffer struct buffer paths = { 0 };
    bool guards_git = false;
    const struct attachment_list list = attachments_of(sandbox);
    each_attached (one, &list) {
        if (!attached_is_writable(one))
            continue;
        buffer_printf(&paths, "%s%s", paths.size ? " and " : "", one->path);
        guards_git |= !one->writable_git;
    }
    if (paths.size == 0)
        return;

    buffer_printf(
        text,
        " The files in %s are a person's real files, not a copy: each change lands on "
        "their machine at once, and they may have uncommitted work there. Change only what "
        "the task needs, and try risky things in a copy made by sandbox_fork.",
        paths.data);
    if (guards_git)
        buffer_add_text(text, " Their .git is read-only, so leave committing to them.");
}

static bool can_undo(const struct exchange *exchange, const struct call *call)
{
    owned_settings struct sandbox_settings defaults = { 0 };
    if (!call->sandbox.id)
        sandbox_default_settings(call, &defaults, &(struct error){ 0 });
    return (call->sandbox.id ? call->sandbox.settings.history : defaults.history) &&
           tools_find("workspace_undo", exchange->tools) &&
           tools_usable("workspace_undo", exchange->caller->tools);
}

json_t *mcp_instructions(const struct exchange *exchange)
{
    struct client client = http_client(exchange->http);
    owned_call struct call call =
        call_begin(operation_find("sandbox_get"), exchange->caller, &client);
    target_peek(&call);

    owned_buffer struct buffer text = { 0 };
    buffer_add_text(&text, basics);
    add_mounts(&call.sandbox, &text);
    if (can_undo(exchange, &call))
        buffer_add_text(&text, " Changes in /workspace can be undone: workspace_undo takes back "
                               "the last, or the one of a result's checkpoint. Folders that tools "
                               "make again, such as node_modules, are not covered.");
    return json_string(text.data);
}
