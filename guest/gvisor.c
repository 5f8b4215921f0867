#include "guest/gvisor.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "guest/kernel.h"
#include "lib/hangups.h"
#include "lib/io.h"
#include "proto/guest.h"

static int shim = -1;

static int listen_on_bus(void)
{
    const struct sockaddr_un address = { AF_UNIX, GUEST_BUS_SOCKET };
    owned_fd int bus = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (bind(bus, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        chmod(address.sun_path, 0600) < 0 || listen(bus, SOMAXCONN) < 0)
        return -1;
    return dup2(bus, GUEST_BUS_FD);
}

/* The numbers are taken first, so that nothing else is opened there. */
static int make_descriptors(struct error *err)
{
    shim = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, GUEST_FIRST_CGROUP_FD);
    for (int fd = GUEST_LISTEN_FD; fd < GUEST_FIRST_CGROUP_FD; fd++) {
        if (shim < 0 || dup2(STDIN_FILENO, fd) < 0)
            return error_errno(err, "take the host's descriptors");
    }
    return listen_on_bus() < 0 ? error_errno(err, "listen on " GUEST_BUS_SOCKET) : 0;
}

static int install_filter(struct error *err)
{
    owned_buffer struct buffer code = { 0 };
    if (file_load(AT_FDCWD, GUEST_GVISOR_FILTER, &code, err) < 0)
        return error_result(err);

    const struct sock_fprog program = { code.size / sizeof(struct sock_filter), (void *)code.data };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        return error_errno(err, "install the seccomp filter");
    return 0;
}

int gvisor_boot(struct error *err)
{
    kernel = (struct kernel_quirks){
        .calls_are_passed = true,
        .init_gets_signals = true,
        .shares_cpu_limit = true,
        .no_pids_cgroup = true,
        .no_resize_signal = true,
        .stale_link_counts = true,
        .mmap_keeps_times = true,
        .unsorted_sockets = true,
        .hidden_read_only_root = getenv(GUEST_GVISOR_READ_ONLY) != NULL,
    };
    hangups_emulate();
    if (make_descriptors(err) < 0 || install_filter(err) < 0)
        return error_result(err);

    owned_fd int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    const int unused[] = { STDIN_FILENO,  STDOUT_FILENO,  STDERR_FILENO,
                           GUEST_BASE_FD, GUEST_UPPER_FD, GUEST_FANOTIFY_FD };
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        if (dup2(null, unused[i]) < 0)
            return error_errno(err, "open /dev/null");
    }
    return 0;
}

int gvisor_report_ready(void)
{
    if (shim >= 0)
        write_all(shim, "", 1);
    return shim;
}
