#include "root/supervisor/sandboxed/enter.h"

#include <grp.h>
#include <sched.h>
#include <sys/socket.h>

#include "lib/io.h"
#include "lib/loopback.h"
#include "proto/guest.h"

static int set_up_network(struct error *err)
{
    if (loopback_bring_up() < 0)
        return error_errno(err, "bring up the loopback interface");
    if (sethostname("sandbox", strlen("sandbox")) < 0 || setdomainname("", 0) < 0)
        return error_errno(err, "set the host name");
    return 0;
}

/* Copies a descriptor above the numbers that the guest's own will take. */
static int lift(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, GUEST_FIRST_CGROUP_FD + CONTROLLER_COUNT);
}

static int become_sandbox_root(const struct start *start, struct error *err)
{
    /* The cgroup namespace takes its root from the group that we are in when it is made. */
    if (cgroup_enter(start->work, err) < 0)
        return error_result(err);
    if (unshare(CLONE_NEWCGROUP) < 0)
        return error_errno(err, "make a cgroup namespace");
    if (cgroup_enter(start->guest, err) < 0 || set_up_network(err) < 0)
        return error_result(err);

    char go;
    if (read(start->report, &go, 1) != 1)
        return error_set(err, ECANCELED, "the supervisor gave up");

    if (setgroups(0, NULL) < 0 || setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
        return error_errno(err, "become the sandbox's root");
    if (setsid() < 0 || unshare(CLONE_NEWNS) < 0)
        return error_errno(err, "make a session and a mount namespace");
    return 0;
}

void sandbox_enter(const struct runtime *runtime, struct start start)
{
    struct error err;
    start.guest_program = lift(start.guest_program);
    start.report = lift(start.report);
    if (become_sandbox_root(&start, &err) == 0)
        runtime->run_guest(&start, &err);
    send(start.report, &err, sizeof(err), MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}
