#include "root/init/up.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/rlimit.h"
#include "lib/text.h"
#include "proto/node.h"
#include "root/common/cgroup_roots.h"
#include "root/common/image_users.h"
#include "root/common/privilege.h"
#include "root/common/state.h"
#include "root/init/client_file.h"
#include "root/init/copies.h"
#include "root/init/drafts.h"
#include "root/init/drain.h"
#include "root/init/ports.h"
#include "root/init/reload.h"
#include "root/init/services.h"
#include "root/init/systemd.h"
#include "root/init/watches.h"

#define READY_SECONDS 60
#define READY_LOOK_MS 10
#define ORPHAN_SECONDS 5
#define STOP_SECONDS 90 /* for the services and the sandboxes */

struct server {
    struct plan plan;
    char *state_path;
    struct cgroup_roots roots;
    struct signals signals;
    struct watch tools, peers;
    bool serving;
};

static void server_free(struct server *server)
{
    plan_free(&server->plan);
    watch_reset(&server->tools);
    free(server->state_path);
}

static int set_up_process(struct server *server, struct error *err)
{
    umask(022);
    prctl(PR_SET_NAME, "hutch");

    /* Guests outlive the process that started them, and come to us. */
    if (open_files_raise() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno(err, "set up the process");
    return signals_open(&server->signals, err);
}

static int start(struct server *server, struct error *err)
{
    struct plan *plan = &server->plan;
    owned_mem char *name = cgroup_roots_name();
    unlink(CLIENT_FILE);
    plan_entry_set(plan->entries, GIVEN_STATE_DIR, server->state_path);

    if (ports_bind(plan, err) < 0 || cgroup_roots_remove_leftovers(name, err) < 0 ||
        state_furnish(err) < 0 || plan_make(JOB_START, plan, plan, err) < 0 ||
        drafts_write(plan, err) < 0 || drafts_adopt(plan, err) < 0 || copy_commands(err) < 0 ||
        copy_console(err) < 0 || cgroup_roots_make(&server->roots, plan, name, err) < 0)
        return error_result(err);

    pid_file_set("hutch", getpid());
    if (services_start(plan, err) < 0 || watch_peers(&server->peers, plan, err) < 0)
        return error_result(err);
    return services_add(&nginx_service, err);
}

/* Returns what a signal has asked for meanwhile, or a negative errno. */
static int await_readiness(struct server *server, struct error *err)
{
    enum order order = ORDER_NONE;
    int redis_chances = 2; /* the second is with an empty folder */
    for (int64_t deadline = deadline_in(READY_SECONDS);
         order != ORDER_STOP && !ports_answer_ready();) {
        const char *ended = services_reap();
        if (text_equal(ended, redis_service.name) && --redis_chances > 0)
            ended = NULL;
        if (text_equal(ended, redis_service.name))
            return error_set(err, EIO, "Redis did not start; see %s/run/redis/redis.log",
                             server->state_path);
        if (ended || clock_ms() > deadline)
            return error_set(err, EIO, "%s did not start; it has said why above",
                             ended ?: "the server");
        services_revive();
        order = signals_wait(&server->signals, clock_ms() + READY_LOOK_MS) ?: order;
    }
    return (int)order;
}

static int announce(const struct server *server, struct error *err)
{
    if (client_file_write(&server->plan, err) < 0)
        return error_result(err);

    /* The image folder may be read-only, and serves well enough then. */
    if (image_users_add(server->plan.config.image_dir, server->state_path, err) < 0)
        log_warn("%s; give `hutch image prune` this --state-dir", err->text);

    owned_plan struct plan unused = { 0 };
    if (plan_make(JOB_BANNER, &server->plan, &unused, err) < 0)
        log_warn("cannot say how to reach the server: %s", err->text);
    systemd_notify("READY=1");
    return 0;
}

static int check_expelled(const struct config *config, struct error *err)
{
    struct stat info;
    if (!config->cluster_secret || lstat(NODE_EXPELLED_FILE, &info) < 0)
        return 0;
    return error_set(err, EEXIST,
                     "this node was removed from the cluster, or a copy of its state folder has "
                     "taken its place; `hutch node ls` on another shows which");
}

/* Returns when to call again. */
static int64_t follow_files(struct server *server)
{
    struct error err;
    watch_tools(&server->tools, &server->plan);
    int status = watch_peers(&server->peers, &server->plan, &err);
    if (status < 0)
        log_warn("%s", err.text);
    if (status > 0)
        reload_front(true);
    return MIN(server->tools.next_look, server->peers.next_look);
}

static int serve(struct server *server, struct error *err)
{
    int order = await_readiness(server, err);
    if (order == ORDER_STOP)
        return 0;
    if (order < 0 || announce(server, err) < 0)
        return error_result(err);

    server->serving = true;
    while (order != ORDER_STOP) {
        if (order == ORDER_RELOAD) {
            systemd_notify("RELOADING=1");
            if (reload(&server->plan))
                watch_reset(&server->tools);
            systemd_notify("READY=1");
        }
        if (check_expelled(&server->plan.config, err) < 0) {
            server->serving = false; /* its sandboxes must end at once */
            return error_result(err);
        }
        services_reap();
        int64_t next_look = follow_files(server), next_start = services_revive();
        order = (int)signals_wait(&server->signals, MIN(next_look, next_start));
    }
    return 0;
}

static void stop(struct server *server)
{
    const struct config *config = &server->plan.config;
    struct error err;

    /* A unit's own timeout cannot know how long calls may take to drain. */
    owned_mem char *stopping = xformat("STOPPING=1\nEXTEND_TIMEOUT_USEC=%" PRId64,
                                       (config->drain_seconds + STOP_SECONDS) * 1000000);
    systemd_notify(stopping);
    unlink(CLIENT_FILE);

    if (server->serving && config->cluster_secret &&
        process_run(&leave_notice, &server->plan, &err) < 0)
        log_warn("%s", err.text);
    if (server->serving)
        drain(&server->signals, config->drain_seconds);
    services_stop();
    if (cgroup_roots_remove(&server->roots, &err) < 0)
        log_error("%s", err.text);
    image_users_drop_if_empty(config->image_dir, server->state_path);

    /* All that is left has been killed, and only needs reaping. */
    for (int64_t deadline = deadline_in(ORPHAN_SECONDS);
         waitpid(-1, NULL, WNOHANG) >= 0 && clock_ms() < deadline;)
        sleep_ms(1);
    pid_file_set("hutch", 0);
}

int run_up(const struct invocation *invocation, struct error *err)
{
    owned_by(server_free) struct server server = { 0 };
    const struct config *config = &server.plan.config;
    if (plan_read(JOB_READ, invocation, &server.plan, err) < 0)
        return error_result(err);

    log_init("hutch", config->log_level);
    if (cgroup_leave_shared(&server.plan, invocation->argv, err) < 0 ||
        become_root(config->rootless, "making sandboxes", err) < 0 ||
        set_up_process(&server, err) < 0 ||
        state_open(config->state_dir, &server.state_path, err) < 0)
        return error_result(err);

    int status = start(&server, err) < 0 ? error_result(err) : serve(&server, err);
    stop(&server);
    if (status == 0)
        log_info("stopped");
    return status;
}
