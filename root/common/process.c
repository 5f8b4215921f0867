#include "root/common/process.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/pids.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "proto/shares.h"
#include "root/common/job_io.h"
#include "root/fs/caps.h"

#define STOP_SECONDS 10

static struct pids running; /* in the order of their starts */

static int arrange_descriptors(const struct service_spec *spec, int output, int *program)
{
    int sources[LISTEN_FD + SERVICE_DESCRIPTORS] = { open("/dev/null", O_RDONLY | O_CLOEXEC),
                                                     output, output };
    int count = LISTEN_FD;
    for (int i = 0; i < SERVICE_DESCRIPTORS && spec->descriptors[i] && spec->descriptors[i]->fd > 0;
         i++)
        sources[count++] = spec->descriptors[i]->fd;

    *program = fcntl(spec->program->fd, F_DUPFD_CLOEXEC, count);
    return descriptors_arrange(sources, count);
}

static int drop_privileges(const struct service_spec *spec)
{
    struct error err;
    if ((spec->offline && unshare(CLONE_NEWNET) < 0) ||
        (spec->uid != 0 && (caps_bound(0, &err) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)))
        return -1;
    return caps_become(spec->uid, spec->gid, &err);
}

static void become(const struct service_spec *spec, char **env, int output, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);

    /* A change of ids clears the parent-death signal, so that is set after it. */
    int program;
    if (setsid() >= 0 && chdir("/") == 0 && arrange_descriptors(spec, output, &program) == 0 &&
        drop_privileges(spec) == 0 &&
        prctl(PR_SET_PDEATHSIG, spec->drains ? SIGKILL : SIGTERM) == 0 && getppid() == parent)
        fexecve(program, (char **)spec->argv, env);
    dprintf(STDERR_FILENO, "cannot run %s: %m\n", spec->name);
}

static pid_t spawn(const struct service_spec *spec, const struct plan *plan, int output,
                   struct error *err)
{
    if (service_spec_open(spec, err) < 0)
        return error_result(err);

    const char *value = spec->settings ? plan_get(plan, spec->settings) : NULL;
    owned_mem char *variable =
        value ? xformat("%s=%s", spec->variable ?: SETTINGS_VARIABLE, value) : NULL;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        become(spec, (char *[]){ variable, NULL }, output, parent);
        _exit(PROCESS_NOT_RUN);
    }
    return pid < 0 ? error_errno(err, "cannot start %s", spec->name) : pid;
}

pid_t process_launch(const struct service_spec *spec, const struct plan *plan, struct error *err)
{
    pid_t pid = spawn(spec, plan, STDERR_FILENO, err);
    if (pid > 0)
        pids_add(&running, pid);
    return pid;
}

int process_run(const struct service_spec *spec, const struct plan *plan, struct error *err)
{
    owned_fd int output = messages_open();
    pid_t pid = spawn(spec, plan, output, err);
    if (pid < 0)
        return pid;

    int status;
    if (waitpid(pid, &status, 0) > 0 && status == 0) {
        messages_print(output, stderr);
        return 0;
    }

    char words[sizeof(err->text)] = "";
    ssize_t size = pread_full(output, words, sizeof(words) - 1, 0);
    if (size <= 0)
        return error_set(err, EIO, "%s failed with status %#x", spec->name, status);
    return error_set(err, EIO, "%.*s", (int)size - 1, words);
}

bool process_is_running(pid_t pid)
{
    return pids_contain(&running, pid);
}

bool process_ended(pid_t pid)
{
    size_t index = 0;
    while (index < running.count && running.items[index] != pid)
        index++;
    if (index == running.count)
        return false;
    memmove(running.items + index, running.items + index + 1,
            (--running.count - index) * sizeof(pid));

    /* The number cannot go to another process while the group has members. */
    kill(-pid, SIGKILL);
    shares_forget(pid);
    return true;
}

void process_stop(pid_t pid)
{
    if (!process_is_running(pid))
        return;
    /* Without CAP_KILL, as in a container that lacks it, the wait would never end. */
    bool signalled = kill(pid, SIGTERM) == 0;
    for (int64_t deadline = deadline_in(STOP_SECONDS);
         signalled && waitpid(pid, NULL, WNOHANG) == 0; sleep_ms(2)) {
        if (clock_ms() > deadline)
            kill(pid, SIGKILL);
    }
    process_ended(pid);
}

void processes_stop(void)
{
    while (running.count > 0)
        process_stop(running.items[running.count - 1]);
}
