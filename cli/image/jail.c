#include "cli/image/jail.h"

#include <iconv.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/syscalls.h"
#include "sandbox/supervisor/caps.h"

static const cap_value_t capabilities[] = { CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID };

static const char allowed_calls[] =
    "read write pwrite64 lseek ftruncate close fcntl openat getdents64 getcwd "
    "stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat "
    "mkdir mkdirat link linkat symlink symlinkat unlink unlinkat rename renameat renameat2 "
    "chmod fchmod fchmodat lchown fchownat lsetxattr utimensat "
    "brk munmap mremap madvise futex getrandom rt_sigprocmask sigaltstack exit_group";

struct outcome {
    struct error err;
    max_align_t data[];
};

/* libc loads character sets as libraries, which would now be the archive's. So no new code. */
static int add_rules(scmp_filter_ctx filter, struct error *err)
{
    const struct scmp_arg_cmp not_code = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
    const struct scmp_arg_cmp is_fifo = SCMP_A2(SCMP_CMP_MASKED_EQ, S_IFMT, S_IFIFO);

    if (syscalls_add(filter, SCMP_ACT_ALLOW, allowed_calls, err) < 0)
        return error_result(err);
    if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, not_code) < 0 ||
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1, not_code) < 0 ||
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mknodat), 1, is_fifo) < 0 ||
        seccomp_load(filter) < 0)
        return error_set(err, EIO, "load the seccomp filter");
    return 0;
}

static int restrict_calls(struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (!filter)
        return error_set(err, ENOMEM, "start a seccomp filter");
    int status = add_rules(filter, err);
    seccomp_release(filter);
    return status;
}

static int enter(const struct jail_job *job, pid_t parent, struct error *err)
{
    /* The first use reads the list of character sets, which must be the host's. */
    if (iconv_open("UTF-8", "ASCII") == (iconv_t)-1)
        return error_errno(err, "load the character sets");

    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int kept[] = { job->input < 0 ? null : job->input, null, null };
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || fchdir(job->root) < 0 ||
        chroot(".") < 0 || descriptors_arrange(kept, COUNT_OF(kept)) < 0 ||
        close_range(COUNT_OF(kept), ~0U, 0) < 0)
        return error_errno(err, "confine the unpacking");
    return caps_keep(capabilities, COUNT_OF(capabilities), err) ?: restrict_calls(err);
}

static int await_outcome(const struct jail_job *job, pid_t child, const struct outcome *outcome,
                         struct error *err)
{
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return error_errno(err, "start a process");
    if (WIFSIGNALED(status))
        return error_set(err, EIO, "the unpacking was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != EXIT_SUCCESS)
        return error_set(err, EINVAL, "%.*s", (int)sizeof(outcome->err.text), outcome->err.text);

    memcpy(job->data, outcome->data, job->size);
    return 0;
}

int jail_run(const struct jail_job *job, struct error *err)
{
    size_t size = sizeof(struct outcome) + job->size;
    struct outcome *outcome =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_errno(err, "map memory");
    memcpy(outcome->data, job->data, job->size);
    error_format(&outcome->err, EIO, "the unpacking ended early");

    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        int status = enter(job, parent, &outcome->err) ?: job->run(outcome->data, &outcome->err);
        _exit(status < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }

    int status = await_outcome(job, child, outcome, err);
    munmap(outcome, size);
    return status;
}
