#include "handlers/browser/guest/chromium.h"

#include <sys/socket.h>

#include "handlers/browser/guest/journal.h"
#include "lib/embed.h"
#include "lib/text.h"
#include "sandbox/guest/files.h"
#include "sandbox/guest/process.h"

EMBED(launch_script, "handlers/browser/guest/launch.sh");
EMBED(default_policies, "handlers/browser/guest/policies.json");

#define PROGRAM "/usr/lib/chromium/chromium"

static struct process chromium = { .channel = -1 };

int chromium_start(const struct task *task, struct error *err)
{
    bool replaces = chromium.channel >= 0;
    process_end(&chromium);
    if (access(PROGRAM, X_OK) < 0)
        return error_set(err, ENOEXEC,
                         "this sandbox has no Chromium; install Debian's `chromium` in it, or "
                         "create a new sandbox");

    json_auto_t *policies = json_loads(default_policies, 0, NULL);
    owned_buffer struct buffer text = { 0 };
    json_object_update(policies, json_object_get(task->sandbox, "browserPolicies"));
    json_add(&text, policies);

    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "make a socket pair");
    owned_fd int ours = pair[0];
    owned_fd int theirs = pair[1];

    const char *argv[] = { "/bin/bash", "-c", launch_script, "launch", text.data, NULL };
    const struct program program = {
        .argv = argv, .dir = "/", .input = -1, .output = -1, .errors = -1, .control = theirs
    };
    if (process_start(task, &program, &chromium, err) < 0 || cdp_connect(take_fd(&ours), err) < 0)
        return error_result(err);

    json_t *attaching = json_pack("{sb sb}", "autoAttach", true, "flatten", true);
    json_set_flag(attaching, "waitForDebuggerOnStart", true);
    json_object_set_new(attaching, "filter", json_pack("[{ss}]", "type", "page"));
    cdp_post(NULL, "Target.setAutoAttach", attaching);
    cdp_post(NULL, "Target.setDiscoverTargets", json_pack("{sb}", "discover", true));
    journal_direct_downloads();
    return replaces;
}

int chromium_fail(const struct task *task, struct error *err)
{
    process_kill(&chromium);
    return error_set(
        err, ENOEXEC,
        "Chromium did not start; it needs about 512 MiB of memory and 200 pids, and this "
        "sandbox has %s and %d",
        size_text((uint64_t)json_get_integer(task->sandbox, "memory")).text,
        (int)json_get_integer(task->sandbox, "pids"));
}

static int ask_to_close(void)
{
    hold_mutex(&browser_mutex);
    if (!cdp_connected())
        return -1;
    cdp_post(NULL, "Browser.close", NULL);
    return dup(chromium.channel);
}

void chromium_shut_down(void)
{
    owned_fd int ended = ask_to_close();
    if (ended >= 0)
        wait_for(ended, POLLIN, deadline_in(GUEST_BROWSER_SECONDS));
}
