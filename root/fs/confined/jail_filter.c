#include "root/fs/confined/jail_filter.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/mman.h>

#include "lib/seccomp.h"

/* Not madvise(): with CAP_SYS_ADMIN it can take the host's memory out of use. */
static const char file_calls[] =
    "read pread64 write pwrite64 sendfile lseek ftruncate close dup openat openat2 getdents64 "
    "getcwd fchdir stat lstat fstat newfstatat statx fstatfs access faccessat faccessat2 readlink "
    "readlinkat flistxattr fgetxattr fsetxattr sync_file_range "
    "fsync fdatasync umask "
    "mkdir mkdirat mknodat link linkat symlink symlinkat unlink unlinkat rename renameat renameat2 "
    "chmod fchmod fchmodat lchown fchown fchownat utimensat "
    "brk munmap mremap futex getrandom rt_sigprocmask sigaltstack restart_syscall "
    "clock_gettime clock_nanosleep time getpid exit_group";

static const char program_calls[] =
    "execve wait4 dup2 dup3 capset capget mmap mprotect arch_prctl rt_sigaction set_tid_address "
    "set_robust_list rseq";

/* Not F_SETOWN, which would direct signals at other processes. */
static const int fcntl_commands[] = { F_GETFD, F_SETFD,  F_GETFL,      F_SETFL,        F_GETLK,
                                      F_SETLK, F_SETLKW, F_OFD_SETLKW, F_DUPFD_CLOEXEC };

static bool runs_programs, searches_btrfs;
static const char *more_calls;

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, condition);
}

/* A child in no new namespace, and limits of the process's own. */
static int allow_programs(scmp_filter_ctx filter)
{
    const uint64_t forking = CSIGNAL | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    return allow_if(filter, SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, ~forking, 0))
               ?: allow_if(filter, SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_EQ, 0));
}

/* libc loads character sets as libraries, which could now be an archive's. So no new code. */
static int allow_data_mappings(scmp_filter_ctx filter)
{
    const struct scmp_arg_cmp not_code = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
    return allow_if(filter, SCMP_SYS(mmap), not_code)
               ?: allow_if(filter, SCMP_SYS(mprotect), not_code);
}

static int add_rules(scmp_filter_ctx filter, struct error *err)
{
    /* The kernel tries each call on a new filter, which is quicker with a tree than with a list. */
    const uint32_t binary_tree = 2;
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, binary_tree);

    int status = (runs_programs ? allow_programs : allow_data_mappings)(filter)
                     ?: allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FICLONE));
    if (status == 0 && searches_btrfs)
        status = allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, BTRFS_IOC_TREE_SEARCH_V2));
    for (size_t i = 0; i < COUNT_OF(fcntl_commands) && status == 0; i++)
        status = allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, fcntl_commands[i]));
    if (status < 0)
        return error_set(err, EIO, "add its seccomp rules");

    owned_mem char *calls =
        xformat("%s %s %s", file_calls, runs_programs ? program_calls : "", more_calls ?: "");
    return syscalls_add(filter, SCMP_ACT_ALLOW, calls, err);
}

int jail_filter_install(bool programs, bool btrfs, const char *more, struct error *err)
{
    runs_programs = programs;
    searches_btrfs = btrfs;
    more_calls = more;
    return syscalls_confine(add_rules, err);
}
