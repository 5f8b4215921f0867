#include "guest/process.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "guest/egress.h"
#include "guest/journal/authors.h"
#include "guest/journal/journal.h"
#include "guest/kernel.h"
#include "guest/limits.h"
#include "guest/process_tree.h"
#include "guest/reapers.h"
#include "guest/spawner.h"
#include "lib/pathname.h"
#include "lib/shells.h"
#include "lib/text.h"
#include "lib/thread.h"
#include "proto/errors.h"
#include "proto/guest.h"
#include "proto/variables.h"

/* Generous, because a sandbox at its CPU limit forks slowly. */
#define START_SECONDS 30
#define START_ATTEMPTS 3
#define KILL_SECONDS 5
/* At most this many urgent programs run past the limit of processes. */
#define OVER_LIMIT_MOST 4

static atomic_int over_limit_count;
static json_t *image_variables;

static const char *const own_variables[][2] = {
    { "HOME", "/root" },
    { "USER", "root" },
    { "LOGNAME", "root" },
    { "LANG", "C.UTF-8" },
    { "PATH", DEFAULT_PATH },
    { "TERM", "xterm-256color" },
    { "PIP_DISABLE_PIP_VERSION_CHECK", "1" },
    { "NPM_CONFIG_UPDATE_NOTIFIER", "false" },
};

/* Without a terminal nothing may wait for a person: no pager, no prompt, no buffering of logs. */
static const char *const unattended_variables[][2] = {
    { "TERM", "dumb" },
    { "PAGER", "cat" },
    { "GIT_TERMINAL_PROMPT", "0" },
    { "DEBIAN_FRONTEND", "noninteractive" },
    { "PYTHONUNBUFFERED", "1" },
};

int pipe_open(int *kept, int access)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *kept = ends[access == O_WRONLY];
    fcntl(*kept, F_SETFL, O_NONBLOCK);
    return ends[access != O_WRONLY];
}

int socket_pair_open(int *kept, int type)
{
    int pair[2] = { -1, -1 };
    socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair);
    *kept = pair[0];
    return pair[1];
}

int memory_file(const void *bytes, size_t size, struct error *err)
{
    owned_fd int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || pwrite_all(fd, bytes, size, 0) < 0)
        return error_set(err, EIO, "cannot hold the input: %m");
    return take_fd(&fd);
}

void process_init(int cgroup_count)
{
    image_variables = image_variables_load();
    reapers_init(cgroup_count);
}

const char *process_variable(const struct task *task, const char *name)
{
    return json_get_text(task->settings.env, name) ?: json_get_text(image_variables, name);
}

/* They come last, so that a program of the same name that the user installs wins. */
static void add_own_commands(json_t *variables)
{
    const char *path = json_get_text(variables, "PATH");
    if (path && !text_ends_with(path, ":" GUEST_COMMANDS_DIR))
        json_object_set_new(variables, "PATH", json_sprintf("%s:" GUEST_COMMANDS_DIR, path));
}

static json_t *environment(const struct task *task, const struct program *program)
{
    json_auto_t *variables = json_object();
    for (size_t i = 0; i < COUNT_OF(own_variables); i++)
        json_set_text(variables, own_variables[i][0], own_variables[i][1]);
    for (size_t i = 0; i < COUNT_OF(unattended_variables) && !program->terminal; i++)
        json_set_text(variables, unattended_variables[i][0], unattended_variables[i][1]);
    const struct shell *shell = shell_find();
    if (shell)
        json_set_text(variables, "SHELL", shell->path);

    /* Ours override the image's, whose own proxy or CAs would cut the sandbox off. */
    json_object_update(variables, image_variables);
    json_object_update(variables, (json_t *)egress_variables());
    json_object_update(variables, task->settings.env);
    add_own_commands(variables);
    json_object_update(variables, (json_t *)program->env);
    return variables_as_settings(variables);
}

/* The RLIMIT_NPROC that stands for `pids`, or 0. The guest's own threads count against it too. */
static int64_t process_limit(const struct task *task)
{
    const int64_t own_threads = 8;
    int64_t pids = kernel.no_pids_cgroup ? task->settings.pids : 0;
    return pids ? pids + own_threads : 0;
}

static json_t *describe(const struct task *task, const struct program *program)
{
    json_t *argv = json_array();
    for (const char *const *argument = program->argv; *argument; argument++)
        json_array_append_new(argv, json_lossy(*argument, strlen(*argument)));

    json_t *dir = !program->dir            ? json_string(WORKSPACE)
                  : program->dir[0] == '/' ? json_string(program->dir)
                                           : json_sprintf(WORKSPACE "/%s", program->dir);
    return json_pack("{so so so sb sI sI}", "argv", argv, "env", environment(task, program), "dir",
                     dir, "terminal", program->terminal, "fileSize",
                     (json_int_t)limits_file_size(task, program->lasting), "processes",
                     (json_int_t)process_limit(task));
}

static int explain(const struct task *task, const json_t *spec, struct report report,
                   struct error *err)
{
    const char *cause = strerrordesc_np(report.value) ?: "unknown error";
    const char *name = json_text(json_array_get(json_object_get(spec, "argv"), 0));

    if (report.kind == REPORT_NO_DIR)
        return error_set(err, EINVAL, "cannot work in %s: %s", json_get_text(spec, "dir"), cause);
    if (report.kind == REPORT_NO_EXEC)
        return error_set(err, ERROR_CANNOT_RUN, "cannot run %s in this sandbox: %s", name, cause);
    if (report.value == EAGAIN && limits_host_lacks_pids())
        return error_set(err, EAGAIN, "cannot start a process, because %s; try again shortly",
                         shared_limit_text(SHARED_HOST_PIDS));
    if (report.value == EAGAIN)
        return error_set(err, ERROR_LIMIT_REACHED,
                         "the sandbox is at its limit of %" JSON_INTEGER_FORMAT
                         " processes (pids); end some with shell_kill or `pkill`",
                         (json_int_t)task->settings.pids);
    return error_set(err, EIO, "cannot start a process: %s", cause);
}

/* ECONNRESET if the spawner or reaper died before it had read `spec`, so nothing has started. */
static int try_to_start(bool over_limit, const struct task *task, const struct program *program,
                        const json_t *spec, struct process *process, struct error *err)
{
    owned_fd int channel = -1;
    owned_fd int reuse = -1;
    owned_fd int far_channel = socket_pair_open(&channel, SOCK_STREAM);
    owned_fd int far_reuse = socket_pair_open(&reuse, SOCK_SEQPACKET);
    if (channel < 0 || reuse < 0)
        return error_set(err, EAGAIN, "too many commands are running at once (%m)");

    /* The guest's own descriptor 0 is /dev/null. */
    const int fds[SPAWNER_MAX_FDS] = { far_channel,     far_reuse,       program->input,
                                       program->output, program->errors, program->control };
    if (reapers_ask(over_limit, fds, SPAWNER_MAX_FDS - !program->control, err) < 0)
        return error_result(err);
    drop_fd(&far_channel);
    drop_fd(&far_reuse);

    /* A spawner that cannot fork reports so without reading this. */
    int64_t deadline = deadline_in(START_SECONDS);
    int sent = frame_send_message(channel, spec, deadline, err);

    struct report report;
    ssize_t size =
        wait_for(channel, POLLIN, deadline) ? read_full(channel, &report, sizeof(report)) : 0;
    bool is_unread = sent == -ECONNRESET || (size < 0 && errno == ECONNRESET);
    if (size != sizeof(report))
        return error_set(err, is_unread ? ECONNRESET : EIO,
                         "the program was killed or stalled as it started; the sandbox "
                         "may be out of memory");
    if (report.kind != REPORT_STARTED)
        return explain(task, spec, report, err);

    *process = (struct process){
        .pid = report.value,
        .reaper = report.reaper,
        .channel = take_fd(&channel),
        .reuse = program->urgent && !over_limit ? take_fd(&reuse) : -1,
        .over_limit = over_limit,
        .is_author = true,
    };
    authors_add(process->reaper, program->author);
    return 0;
}

/* An idle reaper and then a spawner may each take a request after the workload has killed them. */
static int start_through(bool over_limit, const struct task *task, const struct program *program,
                         const json_t *spec, struct process *process, struct error *err)
{
    for (int attempt = 0; attempt < START_ATTEMPTS; attempt++) {
        int status = try_to_start(over_limit, task, program, spec, process, err);
        if (status != -ECONNRESET)
            return status;
    }
    return error_set(err, EIO, "%s", err->text);
}

/* The image's /etc/gitconfig includes it. */
static void update_git_config(const char *text)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t written;
    const char *draft = GUEST_SCRATCH_DIR "/gitconfig.new";

    hold_mutex(&mutex);
    if (!text || text_hash(text) == written)
        return;
    unlink(draft);
    owned_fd int fd = pathname_open(AT_FDCWD, draft, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (write_all(fd, text, strlen(text)) == 0 &&
        rename(draft, GUEST_SCRATCH_DIR "/gitconfig") == 0)
        written = text_hash(text);
}

static int start(const struct task *task, const struct program *program, struct process *process,
                 struct error *err)
{
    json_auto_t *spec = describe(task, program);
    update_git_config(task->settings.gitconfig);

    int status = start_through(false, task, program, spec, process, err);
    if (status == -EINVAL && !program->dir && mkdir(WORKSPACE, 0755) == 0)
        status = start_through(false, task, program, spec, process, err);
    if (status != -ERROR_LIMIT_REACHED || !program->urgent || task->from_bus)
        return status;

    if (over_limit_count++ < OVER_LIMIT_MOST)
        status = start_through(true, task, program, spec, process, err);
    if (status < 0)
        over_limit_count--;
    return status;
}

int process_start(const struct task *task, const struct program *program, struct process *process,
                  struct error *err)
{
    int status = start(task, program, process, err);
    if (status != -ERROR_CANNOT_RUN || !program->fallback)
        return status;

    struct program other = *program;
    other.argv = program->fallback;
    return start(task, &other, process, err);
}

struct ending process_collect(const struct process *process)
{
    struct report report;
    ssize_t size = read_full(process->channel, &report, sizeof(report));
    journal_note_exit();
    authors_note_activity(process->reaper);
    if (size != sizeof(report)) {
        /* Its reaper was killed, so nothing else would stop the program at its timeout. */
        kill(-process->pid, SIGKILL);
        return (struct ending){ 128 + SIGKILL, SIGKILL };
    }
    if (WIFSIGNALED(report.value))
        return (struct ending){ 128 + WTERMSIG(report.value), WTERMSIG(report.value) };
    return (struct ending){ WEXITSTATUS(report.value), 0 };
}

/* Whether the program or any descendant is left. */
static bool process_alive(const struct process *process)
{
    return process->channel >= 0 && !wait_for(process->channel, POLLRDHUP, 0);
}

void process_signal(const struct process *process, int signal)
{
    if (!process_alive(process))
        return;
    kill(process->reaper, SIGCONT);
    process_tree_signal(process->reaper, NULL, signal);
}

void process_kill(const struct process *process)
{
    /* What forks during one pass is orphaned to the reaper, and caught in the next. */
    for (int64_t deadline = deadline_in(KILL_SECONDS);
         process_alive(process) && clock_ms() < deadline;) {
        process_signal(process, SIGKILL);
        wait_for(process->channel, POLLRDHUP, clock_ms() + 10);
    }
}

static void return_reaper(struct process *process)
{
    if (process->is_author)
        authors_remove(process->reaper);
    process->is_author = false;
    if (process->reuse >= 0)
        reapers_offer(&process->reuse, process->reaper);
    if (process->over_limit)
        over_limit_count--;
    process->over_limit = false;
}

void process_release(struct process *process)
{
    return_reaper(process);
    shutdown(process->channel, SHUT_RDWR);
}

void process_close(struct process *process)
{
    return_reaper(process);
    drop_fd(&process->channel);
    *process = NO_PROCESS;
}

void process_end(struct process *process)
{
    process_kill(process);
    process_close(process);
}
