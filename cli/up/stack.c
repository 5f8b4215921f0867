#include "cli/up/stack.h"

#include <inttypes.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "cli/up/console.h"
#include "lib/io.h"
#include "lib/layout.h"
#include "lib/log.h"
#include "lib/socket.h"
#include "lib/text.h"

/* A part that keeps dying is started this often, and no more. */
#define RESTART_MS 500
#define AUDIT_PIPE_SIZE (4 * MIB)

/* What the parts are made from. The descriptors stay open for as long as we run. */
struct kit {
    int supervisor, worker, clerk, relay, nginx, redis;
    int supervisor_socket, worker_socket, clerk_socket, relay_socket, tunnel_socket, audit_pipe;
    json_t *env;
    const char *program;
    const struct config *config;
    const struct keys *keys;
};

static void kit_free(struct kit *kit)
{
    json_decref(kit->env);
}

static char *own_program(const struct kit *kit, const char *name)
{
    owned_mem char *self = xstrdup(kit->program);
    return xformat("%s/libexec/hutch/hutch-%s", dirname(dirname(self)), name);
}

static int open_own(const struct kit *kit, const char *name, struct error *err)
{
    owned_mem char *path = own_program(kit, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_set(err, errno, "cannot open %s (%m); run `make`", path) : fd;
}

static int open_installed(const char *name, struct error *err)
{
    owned_mem char *folders = xformat("%s:/usr/sbin:/usr/bin", getenv("PATH") ?: "");

    for (char *rest = folders; rest;) {
        owned_mem char *path = xformat("%s/%s", strsep(&rest, ":"), name);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    return error_set(err, ENOENT, "%s is not installed; install it, or start Hutch with `make run`",
                     name);
}

static void set(json_t *env, const char *name, const char *value)
{
    if (value)
        json_array_append_new(env, json_pack("s++", name, "=", value));
}

static int make_environment(struct kit *kit, struct error *err)
{
    const struct config *config = kit->config;
    const char *given = json_get_text(config->values, "image-dir");
    owned_mem char *images = realpath(given, NULL);
    if (!images)
        return error_set(err, ENOENT,
                         "there are no sandbox images in %s; build them with `make images`", given);

    owned_mem char *guest = own_program(kit, "guest");
    owned_mem char *porter = own_program(kit, "porter");
    owned_mem char *reserve = xformat("%" PRId64, json_get_integer(config->values, "disk-reserve"));
    set(kit->env, "HUTCH_GUEST", guest);
    set(kit->env, "HUTCH_PORTER", porter);
    set(kit->env, "HUTCH_IMAGE_DIR", images);
    set(kit->env, "HUTCH_DISK_RESERVE", reserve);
    set(kit->env, "HUTCH_LOG_LEVEL", json_get_text(config->values, "log-level"));
    return 0;
}

/* What all parts get, the key to secrets, and `own`. */
static json_t *environment_with(const struct kit *kit, json_t *own)
{
    json_t *env = json_copy(kit->env), *value;
    const char *name;
    json_object_foreach (own, name, value)
        set(env, name, json_text(value));
    set(env, "HUTCH_SEAL_KEY", kit->keys->seal_key);
    return env;
}

/* We hold it open, so what is in it outlasts the clerk. */
static int open_audit_pipe(struct error *err)
{
    int fd = mkfifo(AUDIT_PIPE, 0) < 0 ? -1 : open(AUDIT_PIPE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fchown(fd, NGINX_UID, BACKEND_GID) < 0 || fchmod(fd, 0220) < 0)
        return error_errno(err, "make the pipe for the audit trail");

    /* In a container root may be held to a smaller one. */
    for (size_t size = AUDIT_PIPE_SIZE; size > 64 * KIB && fcntl(fd, F_SETPIPE_SZ, size) < 0;)
        size /= 2;
    return fd;
}

static int gather(struct kit *kit, struct error *err)
{
    if ((kit->supervisor = open_own(kit, "supervisor", err)) < 0 ||
        (kit->worker = open_own(kit, "worker", err)) < 0 ||
        (kit->relay = open_own(kit, "relay", err)) < 0 ||
        (kit->clerk = open_own(kit, "clerk", err)) < 0 ||
        (kit->audit_pipe = open_audit_pipe(err)) < 0 ||
        (kit->nginx = open_installed("nginx", err)) < 0 ||
        (kit->redis = open_installed("redis-server", err)) < 0)
        return error_result(err);

    kit->supervisor_socket = socket_listen(SUPERVISOR_SOCKET, SOCK_SEQPACKET, WORKER_UID, 0, err);
    kit->worker_socket = socket_listen(FASTCGI_SOCKET, SOCK_STREAM, NGINX_UID, 0, err);
    kit->relay_socket = socket_listen(RELAY_SOCKET, SOCK_STREAM, WORKER_UID, NGINX_GID, err);
    kit->tunnel_socket = socket_listen(TUNNEL_SOCKET, SOCK_STREAM, NGINX_UID, 0, err);
    kit->clerk_socket = socket_listen(CLERK_SOCKET, SOCK_STREAM, WORKER_UID, 0, err);
    return kit->clerk_socket < 0 || kit->supervisor_socket < 0 || kit->worker_socket < 0 ||
                   kit->relay_socket < 0 || kit->tunnel_socket < 0
               ? error_result(err)
               : 0;
}

static struct part supervisor(const struct kit *kit, const char *mode)
{
    return (struct part){
        .program = kit->supervisor,
        .argv = json_pack("[ss*]", "hutch-supervisor", mode),
        .env = json_copy(kit->env),
        .sockets = { mode ? 0 : kit->supervisor_socket },
    };
}

static struct part worker(const struct kit *kit, const char *mode)
{
    return (struct part){
        .program = kit->worker,
        .argv = json_pack("[ss*]", "hutch-worker", mode),
        .env = environment_with(kit, kit->config->for_workers),
        .uid = WORKER_UID,
        .gid = BACKEND_GID,
        .sockets = { kit->worker_socket },
    };
}

static struct part preparation(const struct kit *kit)
{
    struct part part = worker(kit, "--prepare");
    set(part.env, "HUTCH_OPERATOR_KEY", kit->keys->operator_key);
    set(part.env, "HUTCH_AGENT_KEY", kit->keys->agent_key);
    return part;
}

static struct part clerk(const struct kit *kit)
{
    return (struct part){
        .program = kit->clerk,
        .argv = json_pack("[s]", "hutch-clerk"),
        .env = environment_with(kit, kit->config->for_workers),
        .uid = WORKER_UID,
        .gid = BACKEND_GID,
        .sockets = { kit->clerk_socket, kit->audit_pipe },
    };
}

static struct part relay(const struct kit *kit)
{
    return (struct part){
        .program = kit->relay,
        .argv = json_pack("[s]", "hutch-relay"),
        .env = environment_with(kit, kit->config->for_relay),
        .uid = RELAY_UID,
        .gid = BACKEND_GID,
        .sockets = { kit->relay_socket, kit->tunnel_socket },
    };
}

static struct part redis(const struct kit *kit)
{
    /* Every key has an expiry, so at the limit the oldest records make room. */
    static const char *const settings[][2] = {
        { "--port", "0" },
        { "--unixsocket", REDIS_SOCKET },
        { "--unixsocketperm", "660" },
        { "--dir", REDIS_DIR },
        { "--appendonly", "yes" },
        { "--save", "" },
        { "--maxmemory", "512mb" },
        { "--maxmemory-policy", "volatile-lru" },
        { "--maxclients", "8000" },
        { "--logfile", REDIS_RUN_DIR "/redis.log" },
        { "--loglevel", "warning" },
    };

    json_t *argv = json_pack("[s]", "redis-server");
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        json_array_append_new(argv, json_string(settings[i][0]));
        json_array_append_new(argv, json_string(settings[i][1]));
    }
    return (struct part){
        .program = kit->redis, .argv = argv, .offline = true, .uid = REDIS_UID, .gid = BACKEND_GID
    };
}

static struct part nginx(const struct kit *kit, const struct ports *ports)
{
    return (struct part){
        .program = kit->nginx,
        .argv = json_pack("[s ss ss ss]", "nginx", "-p", NGINX_DIR, "-c", "nginx.conf", "-e",
                          "/dev/null"),
        .env = json_pack("[s]", "NGINX=3;4;"), /* the sockets that it inherits */
        .uid = NGINX_UID,
        .gid = NGINX_GID,
        .sockets = { ports->plain.fd, ports->tls.fd },
    };
}

static int add(struct stack *stack, const char *name, struct part part, struct error *err)
{
    snprintf(part.name, sizeof(part.name), "%s", name);
    stack->parts[stack->count] = part;
    return part_start(&stack->parts[stack->count++], err);
}

static int run_once(const char *name, struct part part, struct error *err)
{
    snprintf(part.name, sizeof(part.name), "%s", name);
    int status = part_run(&part, err);
    part_free(&part);
    return status;
}

int stack_start(struct stack *stack, const char *program, const struct config *config,
                const struct ports *ports, const struct keys *keys, struct error *err)
{
    owned_by(kit_free) struct kit kit = {
        .env = json_array(),
        .program = program,
        .config = config,
        .keys = keys,
    };
    if (console_install(program, err) < 0 || make_environment(&kit, err) < 0 ||
        gather(&kit, err) < 0)
        return error_result(err);

    if (add(stack, "redis", redis(&kit), err) < 0 ||
        run_once("the probe", supervisor(&kit, "--probe"), err) < 0 ||
        add(stack, "supervisor", supervisor(&kit, NULL), err) < 0 ||
        add(stack, "meter", supervisor(&kit, "--meter"), err) < 0 ||
        run_once("the migration", preparation(&kit), err) < 0 ||
        add(stack, "clerk", clerk(&kit), err) < 0 || add(stack, "relay", relay(&kit), err) < 0)
        return error_result(err);

    for (int i = 0; i < json_get_integer(config->values, "workers"); i++) {
        owned_mem char *name = xformat("worker-%d", i);
        if (add(stack, name, worker(&kit, NULL), err) < 0)
            return error_result(err);
    }
    return add(stack, "nginx", nginx(&kit, ports), err);
}

const char *stack_reap(struct stack *stack)
{
    const char *ended = NULL;
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (struct part *part = stack->parts; part < stack->parts + stack->count; part++) {
            if (part->pid != pid)
                continue;
            if (WIFSIGNALED(status))
                log_warn("%s was killed by signal %d", part->name, WTERMSIG(status));
            else
                log_warn("%s exited with status %d", part->name, WEXITSTATUS(status));
            part_ended(part);
            ended = part->name;
        }
    }
    return ended;
}

int64_t stack_revive(struct stack *stack)
{
    int64_t next = NO_DEADLINE;

    for (struct part *part = stack->parts; part < stack->parts + stack->count; part++) {
        struct error err;
        if (part->pid == 0 && clock_ms() >= part->started + RESTART_MS &&
            part_start(part, &err) < 0)
            log_error("%s", err.text);
        if (part->pid == 0)
            next = MIN(next, part->started + RESTART_MS);
    }
    return next;
}

void stack_stop(struct stack *stack)
{
    while (stack->count > 0) {
        struct part *part = &stack->parts[--stack->count];
        part_stop(part);
        part_free(part);
    }
}
