/*
 * hutch-config: reads and checks the configuration and the files that it names, and tells root what
 * to do; see proto/plan.h. It is also `hutch nginx-config`. It confines itself before it reads
 * anything, does one job, and exits.
 */
#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/commands.h"
#include "root/config/announce.h"
#include "root/config/cgroups.h"
#include "root/config/confine.h"
#include "root/config/database.h"
#include "root/config/egress.h"
#include "root/config/front.h"
#include "root/config/image/list.h"
#include "root/config/image/prune.h"
#include "root/config/image/recipe.h"
#include "root/config/image/usage.h"
#include "root/config/load.h"
#include "root/config/manifests.h"
#include "root/config/peers.h"
#include "root/config/server.h"
#include "root/config/state_folder.h"

static int read_config(struct planner *planner, struct error *err)
{
    json_auto_t *flags = json_loads(planner_given(planner, GIVEN_FLAGS), 0, NULL);
    if (config_load(planner, flags, err) < 0)
        return error_result(err);
    cgroups_plan_scope(planner);
    return 0;
}

static int read_config_for_move(struct planner *planner, struct error *err)
{
    if (!text_equal(planner_operand(planner, 0), "move"))
        return error_set(err, EINVAL, "the only action is move; see `hutch database --help`");

    json_auto_t *flags = json_loads(planner_given(planner, GIVEN_FLAGS), 0, NULL);
    const char *usual = getenv("HUTCH_STATE_DIR");
    if (usual && !json_object_get(flags, "state-dir") && !json_object_get(flags, "config"))
        json_set_text(flags, "state-dir", usual);
    if (config_load(planner, flags, err) < 0)
        return error_result(err);
    if (!planner->config.database)
        return error_set(err, EINVAL, "name an empty PostgreSQL database with --database");
    return 0;
}

static int plan_start(struct planner *planner, struct error *err)
{
    return server_plan(planner, err) ?: cgroups_plan(planner, err);
}

static int plan_build(struct planner *planner, struct error *err)
{
    return egress_plan_for_build(planner, err) ?: cgroups_plan_for_build(planner, err);
}

static const struct job {
    const char *name;
    int (*run)(struct planner *planner, struct error *err);
    enum job_access needs;
} jobs[] = {
    { JOB_READ, read_config, READS_FILES },
    { JOB_READ_IMAGE, image_usage_plan, READS_FILES },
    { JOB_READ_MOVE, read_config_for_move, READS_FILES },
    { JOB_START, plan_start, READS_FILES },
    { JOB_RECIPE, recipe_plan, READS_FILES },
    { JOB_BUILD, plan_build, READS_FILES },
    { JOB_LIST, image_list_print, READS_FILES },
    { JOB_PRUNE, prune_plan, READS_FILES },
    { JOB_DATABASE, database_plan, READS_FILES },
    { JOB_CHECK_FOR_UP, state_check_for_up, READS_FILES },
    { JOB_CHECK_FOR_BACKUP, state_check_for_backup, READS_FILES },
    { JOB_CHECK_FOR_MOVE, state_check_for_move, READS_FILES },
    { JOB_RELOAD, server_plan_reload, READS_FILES },
    { JOB_TOOLS, manifests_plan_again, READS_FILES },
    { JOB_PEERS, peers_plan, READS_FILES },
    { JOB_BANNER, announce_print_banner, USES_NETWORK },
};

static int answer(const struct job *job, int file)
{
    struct error err;
    int status = confine(job->needs, &err);
    fcntl(file, F_SETFD, FD_CLOEXEC);

    owned_planner struct planner planner = planner_open(plan_entries_load(file));
    log_init("hutch", planner.config.log_level);
    if (status < 0 || job->run(&planner, &err) < 0)
        planner_add(&planner, err.text, PLAN_ERROR);
    else
        planner_finish(&planner);
    return plan_entries_store(file, planner.answer) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    int64_t file;
    for (const struct job *job = jobs; job < jobs + COUNT_OF(jobs); job++) {
        if (argc == 3 && text_equal(argv[1], job->name) && parse_count(argv[2], &file))
            return answer(job, (int)file);
    }

    struct error err;
    if (confine(READS_FILES, &err) == 0)
        return command_run(&nginx_config_command, run_nginx_config, argc, argv);
    complain(err.text);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    fflush(stdout);
    _exit(status); /* the leak checker of a sanitized build cannot run once the ids have changed */
}
