/* `hutch database move`. It reaches PostgreSQL as the server will, through the forwarder. */
#include <sys/mount.h>

#include "lib/io.h"
#include "proto/commands.h"
#include "root/common/job_io.h"
#include "root/common/privilege.h"
#include "root/common/process.h"
#include "root/common/state.h"

static int enter_folder(const char *given, struct error *err)
{
    owned_mem char *path = NULL;
    if (state_check(JOB_CHECK_FOR_MOVE, given, err) < 0 || state_open(given, &path, err) < 0)
        return error_result(err);

    /* The real one tells the next start what a killed server has left. */
    if (make_path(RUN_DIR, 0755) < 0 ||
        mount("tmpfs", RUN_DIR, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=755") < 0)
        return error_errno(err, "set up run/ in the state folder");

    /* A folder that was restored, and has not been served since, is still root's. */
    return state_furnish_one(DATABASE_DIR, err);
}

static int copy_rows(const struct plan *plan, struct error *err)
{
    static struct descriptor program = { open_own_program, "database-copy" };
    owned_fd int report = messages_open();
    const struct service_spec copy = {
        .name = "the copy",
        .program = &program,
        .argv = CHOICES("hutch-database-copy"),
        .settings = WORKER_SETTINGS,
        .uid = WORKER_UID,
        .gid = BACKEND_GID,
        .offline = true,
        .descriptors = { &(struct descriptor){ .fd = report } },
    };
    int status = process_run(&copy, plan, err);
    messages_print(report, stdout);
    return status;
}

static int run_database(const struct invocation *invocation, struct error *err)
{
    umask(022);
    owned_plan struct plan plan = { 0 };
    if (plan_read(JOB_READ_MOVE, invocation, &plan, err) < 0 ||
        become_root(plan.config.rootless, "entering the state folder", err) < 0 ||
        enter_folder(plan.config.state_dir, err) < 0 ||
        plan_make(JOB_DATABASE, &plan, &plan, err) < 0 || plan_write_files(&plan, err) < 0 ||
        process_run(&services[TASK_CHECK_POSTGRES_FORWARDER], &plan, err) < 0 ||
        process_launch(&services[SERVICE_POSTGRES_FORWARDER], &plan, err) < 0)
        return error_result(err);

    int status = copy_rows(&plan, err);
    processes_stop();
    return status;
}

int main(int argc, char **argv)
{
    return command_run(&database_command, run_database, argc, argv);
}
