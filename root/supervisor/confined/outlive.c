#include "root/supervisor/confined/outlive.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "lib/io.h"
#include "lib/log.h"

#define LOOK_MS 100

static int parent = -1; /* a pidfd, until it has died */
static int lock_file = -1;

static bool any_sandbox_runs(const struct cgroups *cgroups)
{
    json_auto_t *subtrees = cgroup_subtrees(cgroups, CONTROLLER_MEMORY);
    for (size_t i = 0; i < json_array_size(subtrees); i++) {
        if (cgroup_signal(cgroups, json_text(json_array_get(subtrees, i)), "guest", 0) > 0)
            return true;
    }
    return false;
}

static bool is_needed(const struct cgroups *cgroups)
{
    struct stat info;
    return fstat(lock_file, &info) == 0 && info.st_nlink > 0 && any_sandbox_runs(cgroups);
}

void outlive_check(const struct cgroups *cgroups)
{
    static int64_t due;
    if (clock_ms() < due)
        return;
    due = clock_ms() + LOOK_MS;
    if (parent >= 0 && !wait_for(parent, POLLIN, 0))
        return;
    if (!is_needed(cgroups))
        _exit(EXIT_SUCCESS);
    if (parent < 0)
        return;

    log_warn(
        "`hutch up` has died; its sandboxes run on, within their limits, until it starts again");
    /* Whoever reads the server's output waits for its end. Our input is /dev/null. */
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
    drop_fd(&parent);
}

int outlive_prepare(int hutch_up, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    parent = hutch_up;
    lock_file = open(SUPERVISOR_LOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (lock_file < 0 || prctl(PR_SET_PDEATHSIG, 0) < 0)
        return error_errno(err, "prepare to outlive `hutch up`");
    return 0;
}
