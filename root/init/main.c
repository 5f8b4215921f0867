/* hutch-init: `hutch up` and `hutch unshare`. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/rlimit.h"
#include "lib/text.h"
#include "proto/commands.h"
#include "root/common/cgroup_roots.h"
#include "root/common/image_users.h"
#include "root/common/privilege.h"
#include "root/common/process.h"
#include "root/common/state.h"
#include "root/fs/storage.h"
#include "root/init/adopt.h"
#include "root/init/copies.h"
#include "root/init/monitor.h"
#include "root/init/ports.h"
#include "root/rootless/enter.h"

#define ORPHAN_SECONDS 5

static void server_free(struct server *server)
{
    plan_release(&server->plan);
    free(server->state_path);
}

static int set_up_process(struct error *err)
{
    umask(022);
    prctl(PR_SET_NAME, "hutch");

    /* Guests outlive the process that started them, and come to us. */
    if (open_files_raise() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno(err, "set up the process");
    return monitor_take_signals(err);
}

static int prepare(struct server *server, struct cgroup_roots *roots, struct error *err)
{
    struct plan *plan = &server->plan;
    owned_mem char *name = cgroup_roots_name();
    unlink(CLIENT_FILE);
    plan_entry_set(plan->entries, GIVEN_STATE_DIR, server->state_path);

    if (ports_bind(plan, err) < 0 || cgroup_roots_remove_leftovers(name, err) < 0 ||
        state_furnish(err) < 0 || adopt_first(plan, err) < 0 || copy_commands(err) < 0 ||
        copy_console(err) < 0 || cgroup_roots_make(roots, plan, name, err) < 0)
        return error_result(err);
    redis_forwarder_set_group(plan->config.redis ?: "");
    pid_file_set("hutch", getpid());
    return 0;
}

static void stop(struct server *server, struct cgroup_roots *roots)
{
    struct error err;
    server_withdraw(server);
    processes_stop();
    if (cgroup_roots_remove(roots, &err) < 0)
        log_error("%s", err.text);
    image_users_drop_if_empty(server->plan.config.image_dir, server->state_path);

    /* All that is left has been killed, and only needs reaping. */
    for (int64_t deadline = deadline_in(ORPHAN_SECONDS);
         waitpid(-1, NULL, WNOHANG) >= 0 && clock_ms() < deadline;)
        sleep_ms(1);
    pid_file_set("hutch", 0);
}

static int run_up(const struct invocation *invocation, struct error *err)
{
    owned_by(server_free) struct server server = { 0 };
    const struct config *config = &server.plan.config;
    if (plan_read(JOB_READ, invocation, &server.plan, err) < 0)
        return error_result(err);

    log_init("hutch", config->log_level);
    if (cgroup_leave_shared(&server.plan, invocation->argv, err) < 0 ||
        become_root(config->rootless, "making sandboxes", err) < 0 || set_up_process(err) < 0 ||
        state_open(config->state_dir, &server.state_path, err) < 0)
        return error_result(err);

    struct cgroup_roots roots = { 0 };
    int status = prepare(&server, &roots, err) ?: monitor_run(&server, err);
    stop(&server, &roots);
    if (status == 0)
        log_info("stopped");
    return status;
}

static int run_unshare(const struct invocation *invocation, struct error *err)
{
    char *shell[] = { getenv("SHELL") ?: "/bin/sh", NULL };
    char **argv = invocation->operand_count ? invocation->operands : shell;
    if (rootless_enter(err) < 0)
        return error_result(err);
    execvp(argv[0], argv);
    return error_errno(err, "cannot run %s", argv[0]);
}

int main(int argc, char **argv)
{
    if (argc == 3 && text_equal(argv[1], HAS_QUOTAS_MODE))
        return storage_of(argv[2])->quota_kind ? EXIT_SUCCESS : EXIT_FAILURE;
    if (text_equal(argv[1], unshare_command.name))
        return command_run(&unshare_command, run_unshare, argc, argv);
    return command_run(&up_command, run_up, argc, argv);
}
