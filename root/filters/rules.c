#include "root/filters/rules.h"

#include <linux/fs.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* Whatever is in neither list, clone3 and io_uring for instance, fails with ENOSYS. */
static const char allowed_calls[] =
    /* files */
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek "
    "open openat openat2 creat close close_range dup dup2 dup3 fcntl flock ioctl "
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 "
    "getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat "
    "link linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2 "
    "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat umask "
    "utime utimes utimensat futimesat truncate ftruncate "
    "fsync fdatasync sync syncfs sync_file_range fadvise64 readahead "
    "sendfile splice tee copy_file_range pipe pipe2 "
    "getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr "
    "listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr "
    /* waiting */
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
    "timerfd_gettime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch "
    "futex futex_waitv set_robust_list get_robust_list "
    /* memory */
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall memfd_create membarrier pkey_alloc pkey_free pkey_mprotect get_mempolicy "
    /* processes */
    "clone fork vfork execve execveat exit exit_group wait4 waitid set_tid_address rseq "
    "getpid getppid gettid getpgid setpgid getpgrp getsid setsid prctl arch_prctl "
    "pidfd_open pidfd_send_signal ptrace process_vm_readv process_vm_writev "
    "getrlimit setrlimit prlimit64 getrusage times getpriority setpriority ioprio_get ioprio_set "
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_setattr sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval getcpu "
    "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self "
    /* identity */
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid "
    "setfsuid setgid setregid setresgid setfsgid setgroups capget capset "
    /* signals and time */
    "kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigpending rt_sigsuspend rt_sigtimedwait "
    "rt_sigqueueinfo rt_tgsigqueueinfo rt_sigreturn sigaltstack restart_syscall pause alarm "
    "getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
    "time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep "
    /* sockets and IPC */
    "socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
    "getsockopt setsockopt "
    "sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg "
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
    "mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
    "uname sysinfo getrandom personality";

/* Programs expect EPERM from these, and give a better message for it. */
static const char forbidden_calls[] =
    "unshare setns mount umount2 pivot_root chroot keyctl add_key request_key bpf perf_event_open "
    "userfaultfd syslog reboot swapon swapoff sethostname setdomainname settimeofday clock_settime "
    "init_module finit_module delete_module kexec_load open_by_handle_at";

/* clang-format off */
static const uint32_t forbidden_ioctls[] = {
    TIOCSTI, TIOCLINUX, TIOCSETD,
    FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, /* a way out of the disk quota; see storage_folders.h */
    0x40305828, 0x4030582a, 0x40305839, /* fallocate as FS_IOC_RESVSP, RESVSP64 and ZERO_RANGE */
};
/* clang-format on */

#define NAMESPACE_FLAGS                                                                            \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |     \
     CLONE_NEWCGROUP)

/* The kernel reads these arguments as 32 bits, so junk in the upper half must not hide them. */
#define INT_IS(index, value) SCMP_CMP(index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value)

int rules_allowed(scmp_filter_ctx rules, struct error *err)
{
    if (syscalls_add(rules, SCMP_ACT_ALLOW, allowed_calls, err) < 0 ||
        syscalls_add(rules, SCMP_ACT_ERRNO(EPERM), forbidden_calls, err) < 0)
        return error_result(err);

    /* It would fill the disk faster than the meter can look. libc falls back to writes. */
    return syscalls_add(rules, SCMP_ACT_ERRNO(EOPNOTSUPP), "fallocate", err);
}

/* Without fanotify_init and open_by_handle_at, these reach only what the guest can open. */
int rules_allowed_with_marks(scmp_filter_ctx rules, struct error *err)
{
    return rules_allowed(rules, err)
               ?: syscalls_add(rules, SCMP_ACT_ALLOW, "fanotify_mark name_to_handle_at", err);
}

static int refuse_other_families(scmp_filter_ctx rules, int call)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EAFNOSUPPORT);

    int status = seccomp_rule_add(rules, refuse, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (int family = 0; family < AF_NETLINK; family++) {
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            status |= seccomp_rule_add(rules, refuse, call, 1, INT_IS(0, family));
    }
    return status;
}

/* Netlink serves routes and socket lists only. Above ICMPv6 lie SCTP, MPTCP and their like. */
static int refuse_other_protocols(scmp_filter_ctx rules)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EPROTONOSUPPORT);
    const int call = SCMP_SYS(socket);

    int status = seccomp_rule_add(rules, refuse, call, 2, INT_IS(0, AF_NETLINK),
                                  SCMP_A2(SCMP_CMP_GT, NETLINK_SOCK_DIAG));
    for (int protocol = NETLINK_ROUTE + 1; protocol < NETLINK_SOCK_DIAG; protocol++)
        status |=
            seccomp_rule_add(rules, refuse, call, 2, INT_IS(0, AF_NETLINK), INT_IS(2, protocol));

    struct scmp_arg_cmp exotic = SCMP_A2(SCMP_CMP_GT, IPPROTO_ICMPV6);
    status |= seccomp_rule_add(rules, refuse, call, 2, INT_IS(0, AF_INET), exotic);
    status |= seccomp_rule_add(rules, refuse, call, 2, INT_IS(0, AF_INET6), exotic);
    status |= seccomp_rule_add(rules, refuse, call, 1, SCMP_A1(SCMP_CMP_MASKED_EQ, 0xf, SOCK_DCCP));
    return status;
}

static int refuse_namespaces(scmp_filter_ctx rules)
{
    int status = 0;
    for (uint32_t flag = 1; flag; flag <<= 1) {
        if (flag & NAMESPACE_FLAGS)
            status |= seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                                       SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
    }
    return status;
}

int rules_exceptions(scmp_filter_ctx rules, struct error *err)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);

    int status = refuse_other_families(rules, SCMP_SYS(socket)) |
                 refuse_other_families(rules, SCMP_SYS(socketpair)) |
                 refuse_other_protocols(rules) | refuse_namespaces(rules);

    for (size_t i = 0; i < COUNT_OF(forbidden_ioctls); i++)
        status |=
            seccomp_rule_add(rules, refuse, SCMP_SYS(ioctl), 1, INT_IS(1, forbidden_ioctls[i]));

    /* Lowering another process's limits takes only the same uid, which the guest has. */
    status |= seccomp_rule_add(rules, refuse, SCMP_SYS(prlimit64), 2, SCMP_A0(SCMP_CMP_NE, 0),
                               SCMP_A2(SCMP_CMP_NE, 0));
    return status ? error_set(err, EINVAL, "add the seccomp exceptions") : 0;
}

/*
 * This one guards no boundary. Namespaces are refused as in a native sandbox, fallocate()
 * outruns the meter, and gVisor would deliver a stray `kill -9 1`.
 */
int rules_in_gvisor(scmp_filter_ctx rules, struct error *err)
{
    if (syscalls_add(rules, SCMP_ACT_ERRNO(EPERM), "unshare setns", err) < 0 ||
        syscalls_add(rules, SCMP_ACT_ERRNO(ENOSYS), "clone3", err) < 0 ||
        syscalls_add(rules, SCMP_ACT_ERRNO(EOPNOTSUPP), "fallocate", err) < 0)
        return error_result(err);

    int status = refuse_namespaces(rules) |
                 seccomp_rule_add(rules, SCMP_ACT_ERRNO(0), SCMP_SYS(kill), 1, INT_IS(0, 1));
    return status ? error_set(err, EINVAL, "add the seccomp exceptions") : 0;
}
