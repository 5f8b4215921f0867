#include "root/fs/confined/filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int install(const struct sock_fprog *program)
{
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program);
}

int filter_install_brokered(struct error *err)
{
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter_host_writable);
    return listener < 0 ? error_errno(err, "install the seccomp filter for mounts") : listener;
}

int filter_install(enum host_access access, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        (access >= HOST_READABLE && install(&filter_host_readable) < 0) ||
        install(&filter_exceptions) < 0 ||
        install(access == HOST_WRITABLE ? &filter_allowed_with_marks : &filter_allowed) < 0)
        return error_set(err, errno,
                         "installing a seccomp filter failed (%m); use a kernel with "
                         "CONFIG_SECCOMP_FILTER");
    return 0;
}
