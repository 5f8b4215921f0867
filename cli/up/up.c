/* `hutch up`: prepares the state folder, starts every part, keeps them running, and stops them. */
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "cli/command.h"
#include "cli/image/prune.h"
#include "cli/up/announce.h"
#include "cli/up/certificates.h"
#include "cli/up/commands.h"
#include "cli/up/egress.h"
#include "cli/up/homes.h"
#include "cli/up/manifests.h"
#include "cli/up/nginx.h"
#include "cli/up/sources.h"
#include "cli/up/state.h"
#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"

#define READY_SECONDS 60
#define ORPHAN_SECONDS 5

struct server {
    struct config config;
    char *program;
    char *state_path;
    struct ports ports;
    struct homes homes;
    struct keys keys;
    struct manifests manifests;
    struct stack stack;
    int signals;
};

static int set_up_process(struct server *server, struct error *err)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGTERM);
    if (signal(SIGHUP, SIG_DFL) != SIG_IGN) /* nohup asks us to stay */
        sigaddset(&wanted, SIGHUP);
    else
        signal(SIGHUP, SIG_IGN);
    sigprocmask(SIG_SETMASK, &wanted, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    umask(022);

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;

    /* Guests outlive the process that started them, and come to us. */
    server->signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    if (server->signals < 0 || setrlimit(RLIMIT_NOFILE, &files) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return error_errno(err, "set up the process");
    return 0;
}

/* Waits for a signal or the deadline. */
static bool is_told_to_stop(const struct server *server, int64_t deadline)
{
    struct signalfd_siginfo info;
    return wait_for(server->signals, POLLIN, deadline) &&
           read(server->signals, &info, sizeof(info)) == sizeof(info) && info.ssi_signo != SIGCHLD;
}

static int start(struct server *server, struct error *err)
{
    struct config *config = &server->config;
    unlink(CLIENT_FILE);

    if (ports_bind(config, &server->ports, err) < 0 || homes_remove_leftovers(err) < 0 ||
        state_furnish(err) < 0 || sources_publish(config, server->program, err) < 0 ||
        manifests_publish(&server->manifests, config, err) < 0 ||
        commands_install(server->program, err) < 0 || homes_make(&server->homes, err) < 0 ||
        state_key(OPERATOR_KEY_NAME, server->keys.operator_key, err) < 0 ||
        state_key(AGENT_KEY_NAME, server->keys.agent_key, err) < 0 ||
        state_key("seal", server->keys.seal_key, err) < 0 || egress_prepare(config, err) < 0 ||
        certificates_install(config, &server->ports.tls, err) < 0 ||
        nginx_configure(config, &server->ports, err) < 0)
        return error_result(err);
    return stack_start(&server->stack, server->program, config, &server->ports, &server->keys, err);
}

static int64_t earlier_of(int64_t one, int64_t other)
{
    return MIN(one, other);
}

static int serve(struct server *server, struct error *err)
{
    for (int64_t deadline = deadline_in(READY_SECONDS); !server_is_ready(&server->ports);) {
        const char *ended = stack_reap(&server->stack);
        if (text_equal(ended, "redis"))
            return error_set(err, EIO, "Redis did not start; see %s/run/redis/redis.log",
                             server->state_path);
        if (ended || clock_ms() > deadline)
            return error_set(err, EIO, "%s did not start; it has said why above",
                             ended ?: "the server");
        if (is_told_to_stop(server, clock_ms() + 20))
            return 0;
    }
    if (announce(&server->config, &server->ports, &server->keys, server->state_path, err) < 0)
        return error_result(err);

    int64_t next_look;
    do {
        stack_reap(&server->stack);
        next_look = manifests_follow(&server->manifests, &server->stack);
    } while (!is_told_to_stop(server, earlier_of(next_look, stack_revive(&server->stack))));
    return 0;
}

static void stop(struct server *server)
{
    struct error err;
    unlink(CLIENT_FILE);
    stack_stop(&server->stack);
    if (homes_remove(&server->homes, &err) < 0)
        log_error("%s", err.text);
    prune_unregister_if_empty(json_get_text(server->config.values, "image-dir"),
                              server->state_path);

    /* All that is left has been killed, and only needs reaping. */
    for (int64_t deadline = deadline_in(ORPHAN_SECONDS);
         waitpid(-1, NULL, WNOHANG) >= 0 && clock_ms() < deadline;)
        sleep_ms(1);
}

static void server_free(struct server *server)
{
    manifests_free(&server->manifests);
    config_free(&server->config);
    free(server->program);
    free(server->state_path);
}

static int up(const struct invocation *invocation, struct error *err)
{
    owned_by(server_free) struct server server = { 0 };
    if (config_load(invocation->given, &server.config, err) < 0)
        return error_result(err);
    if (geteuid() != 0)
        return error_set(err, EPERM, "making sandboxes needs root; run this with sudo");

    /* Now, since the link may lead nowhere once we have left this mount namespace. */
    server.program = realpath("/proc/self/exe", NULL);
    if (!server.program)
        return error_set(err, errno, "cannot find this program's path (%m); mount /proc");

    log_init("hutch", json_get_text(server.config.values, "log-level"));
    if (homes_leave_shared_group(server.program, invocation->argv, err) < 0 ||
        set_up_process(&server, err) < 0 ||
        state_open(json_get_text(server.config.values, "state-dir"), &server.state_path, err) < 0)
        return error_result(err);

    int status = start(&server, err) < 0 ? error_result(err) : serve(&server, err);
    stop(&server);
    return status;
}

const struct command up_command = {
    .name = "up",
    .summary = "Run the server until Ctrl-C or SIGTERM.",
    .options = config_fields,
    .run = up,
};
