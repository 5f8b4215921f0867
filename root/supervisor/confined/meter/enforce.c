#include "root/supervisor/confined/meter/enforce.h"

#include "lib/io.h"
#include "lib/socket.h"
#include "proto/frame.h"
#include "proto/intervention.h"
#include "root/supervisor/confined/meter/monitor_call.h"

#define ANSWER_MS 1000

/* A sandbox is registered just before its socket takes its name. */
static int dial_guest(const char *sandbox)
{
    struct error ignored;
    owned_mem char *draft = xformat(GUESTS_DIR "/.%s", sandbox);
    owned_mem char *path = xformat(GUESTS_DIR "/%s", sandbox);
    int guest = socket_dial(draft, SOCK_STREAM, &ignored);
    return guest >= 0 ? guest : socket_dial(path, SOCK_STREAM, &ignored);
}

static void tell_guest(const struct registration *sandbox, struct verdict verdict)
{
    owned_fd int guest = dial_guest(sandbox->sandbox);
    json_auto_t *request =
        json_pack("{ss s{sI sI sb sb sb sb sb ss*}}", "operation", "guest_disk", "arguments",
                  "time", (json_int_t)clock_ms(), "limit", (json_int_t)sandbox->limit, "full",
                  verdict.status != STATUS_FITS, "killed", verdict.status == STATUS_STILL_GROWS,
                  "barred", verdict.barred, "server", verdict.for_reserve, "inodes",
                  verdict.supply == SUPPLY_INODES, "mount", verdict.mount);

    int64_t deadline = clock_ms() + ANSWER_MS;
    if (guest >= 0 && frame_send_message(guest, request, deadline, &(struct error){ 0 }) == 0)
        wait_for(guest, POLLIN, deadline);
}

static void report(const struct registration *sandbox, struct verdict verdict,
                   enum intervention action)
{
    const char *what = action == INTERVENTION_KILL ? "killed its processes, which went on writing"
                                                   : "stopped its writes";
    if (!verdict.for_reserve) {
        intervention_report(sandbox->subtree, action, LIMIT_OF_SANDBOX, RESOURCE_DISK,
                            "%s past its disk limit of %s", what, size_text(sandbox->limit).text);
        return;
    }

    bool inodes = verdict.supply == SUPPLY_INODES;
    intervention_report(sandbox->subtree, action, LIMIT_OF_HOST,
                        inodes ? RESOURCE_INODES : RESOURCE_DISK,
                        "%s while the disk that holds %s has less than its reserve of %s", what,
                        verdict.mount ?: "the state folder", inodes ? "inodes" : "space");
}

void enforce(const struct registration *sandbox, struct verdict verdict, struct verdict before)
{
    tell_guest(sandbox, verdict);
    if (verdict.status == STATUS_STILL_GROWS) {
        monitor_ask(MONITOR_KILL_WORKLOAD, sandbox->subtree);
        report(sandbox, verdict, INTERVENTION_KILL);
    } else if (verdict.status == STATUS_OVER && before.status == STATUS_FITS) {
        report(sandbox, verdict, INTERVENTION_STOP);
    }
}
