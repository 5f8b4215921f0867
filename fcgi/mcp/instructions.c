/* What a model is told before its first call. */
#include "core/sandbox/attachments.h"
#include "core/sandbox/target.h"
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

json_t *mcp_instructions(const struct exchange *exchange)
{
    struct client client = http_client(exchange->http);
    owned_call struct call call =
        call_begin(operation_find("sandbox_get"), exchange->caller, &client);
    target_peek(&call);

    owned_buffer struct buffer text = { 0 };
    buffer_add_text(&text, basics);
    add_mounts(&call.sandbox, &text);
    return json_string(text.data);
}
