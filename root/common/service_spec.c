#include "root/common/service_spec.h"

#include <sys/socket.h>

#include "lib/io.h"
#include "lib/pathname.h"
#include "lib/socket.h"
#include "proto/field.h"
#include "proto/folders.h"
#include "proto/plan.h"
#include "proto/rootless.h"
#include "proto/services.h"
#include "proto/shares.h"

#define AUDIT_PIPE_SIZE (4 * MIB)

int open_own_program(const struct descriptor *program, struct error *err)
{
    owned_mem char *path = installed_program(program->name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_set(err, errno, "cannot open %s (%m); run `make`", path) : fd;
}

static int open_on_path(const struct descriptor *program, struct error *err)
{
    owned_mem char *folders = xformat("%s:/usr/sbin:/usr/bin", getenv("PATH") ?: "");

    for (char *rest = folders; rest;) {
        owned_mem char *path = xformat("%s/%s", strsep(&rest, ":"), program->name);
        int fd = pathname_is_program(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        if (fd >= 0)
            return fd;
    }
    return error_set(err, ENOENT, "%s is not installed; install it, or start Hutch with `make run`",
                     program->name);
}

static int open_socket(const struct descriptor *socket, struct error *err)
{
    return socket_listen(socket->name, socket->type, socket->owner, socket->group, err);
}

static int open_audit_pipe(const struct descriptor *pipe, struct error *err)
{
    int fd = mkfifo(pipe->name, 0) < 0 ? -1 : open(pipe->name, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fchown(fd, NGINX_UID, BACKEND_GID) < 0 || fchmod(fd, 0220) < 0)
        return error_errno(err, "make the pipe for the audit trail");

    /* In a container root may be held to a smaller one. */
    for (size_t size = AUDIT_PIPE_SIZE; size > 64 * KIB && fcntl(fd, F_SETPIPE_SZ, size) < 0;)
        size /= 2;
    return fd;
}

static int open_shares(const struct descriptor *unused, struct error *err)
{
    (void)unused;
    return shares_create(err);
}

int descriptor_open(struct descriptor *descriptor, struct error *err)
{
    int fd = descriptor->fd || !descriptor->open ? 0 : descriptor->open(descriptor, err);
    if (fd > 0)
        descriptor->fd = fd;
    return fd < 0 ? fd : 0;
}

int service_spec_open(const struct service_spec *spec, struct error *err)
{
    int status = descriptor_open(spec->program, err);
    for (int i = 0; i < SERVICE_DESCRIPTORS && spec->descriptors[i]; i++)
        status = status ?: descriptor_open(spec->descriptors[i], err);
    return status;
}

/* clang-format off */
struct descriptor
    config_program = { open_own_program, "config" },
    relay_program = { open_own_program, "relay" },
    fastcgi_socket = { open_socket, FASTCGI_SOCKET, SOCK_STREAM, NGINX_UID },
    plain_port, tls_port, node_port, link_socket;

static struct descriptor
    supervisor_program = { open_own_program, "supervisor" },
    worker_program = { open_own_program, "worker" },
    background_program = { open_own_program, "background" },
    nginx_program = { open_on_path, "nginx" },
    redis_program = { open_on_path, "redis-server" },
    supervisor_socket = { open_socket, SUPERVISOR_SOCKET, SOCK_SEQPACKET, WORKER_UID },
    background_socket = { open_socket, BACKGROUND_SOCKET, SOCK_STREAM, WORKER_UID },
    relay_socket = { open_socket, RELAY_SOCKET, SOCK_STREAM, WORKER_UID, NGINX_GID },
    tunnel_socket = { open_socket, TUNNEL_SOCKET, SOCK_STREAM, NGINX_UID },
    redis_socket = { open_socket, REDIS_SOCKET, SOCK_STREAM, 0, BACKEND_GID },
    postgres_socket = { open_socket, POSTGRES_SOCKET, SOCK_STREAM, WORKER_UID },
    audit_pipe = { open_audit_pipe, AUDIT_PIPE },
    shares_table = { open_shares };

/* Each of these takes the argument that picks a mode, or NULL. */
#define SUPERVISOR(mode) \
    &supervisor_program, CHOICES("hutch-supervisor", mode), SUPERVISOR_SETTINGS
#define WORKER(mode, entry) \
    &worker_program, CHOICES("hutch-worker", mode), entry, .uid = WORKER_UID, .gid = BACKEND_GID, \
    .drains = true, .descriptors = { &fastcgi_socket, &shares_table }
/* No file has a forwarder's group. */
#define FORWARDER(mode, entry, id, socket) \
    &relay_program, CHOICES("hutch-relay", mode), entry, .uid = (id), .gid = (id), \
    .descriptors = { socket }
#define NGINX(mode, file) \
    &nginx_program, CHOICES("nginx", "-p", (NGINX_DIR), "-c", (file), "-e", "/dev/null", mode), \
    NGINX_SETTINGS, "NGINX", NGINX_UID, NGINX_GID, \
    .descriptors = { &plain_port, &tls_port, &node_port, &link_socket }

struct service_spec services[SERVICE_COUNT] = {
    [SERVICE_SUPERVISOR] = { "supervisor", SUPERVISOR(NULL), .descriptors = { &supervisor_socket } },
    [SERVICE_METER] = { "meter", SUPERVISOR(METER_MODE) },
    [SERVICE_WATCHDOG] = { "watchdog", SUPERVISOR(WATCHDOG_MODE) },
    [TASK_PROBE] = { "the probe", SUPERVISOR(PROBE_MODE) },

    [SERVICE_WORKER] = { "worker", WORKER(NULL, WORKER_SETTINGS) },
    [TASK_PREPARE] = { "the migration", WORKER(PREPARE_MODE, PREPARATION_SETTINGS) },
    [TASK_CHECK_TOOLS] = { "the check of the tools", WORKER(TOOLS_CHECK_MODE, WORKER_SETTINGS) },
    [TASK_CHECK_REDIS_LOGIN] = { "the check of Redis", WORKER(REDIS_CHECK_MODE, WORKER_SETTINGS) },
    [TASK_APPLY_SETTINGS] = { "the check of the settings", WORKER(RELOAD_MODE, WORKER_SETTINGS) },
    [TASK_LEAVE] = { "the notice of leaving", WORKER(NODE_LEAVE_MODE, WORKER_SETTINGS) },

    [SERVICE_BACKGROUND] = {
        "background", &background_program, CHOICES("hutch-background"), BACKGROUND_SETTINGS,
        .uid = WORKER_UID, .gid = BACKEND_GID, .descriptors = { &background_socket, &audit_pipe } },
    [SERVICE_RELAY] = {
        "relay", &relay_program, CHOICES("hutch-relay"), RELAY_SETTINGS, .uid = RELAY_UID,
        .gid = BACKEND_GID, .descriptors = { &relay_socket, &tunnel_socket, &shares_table } },

    [SERVICE_POSTGRES_FORWARDER] = { "db-forwarder",
        FORWARDER(FORWARD_MODE, POSTGRES_FORWARDER_SETTINGS, POSTGRES_UID, &postgres_socket) },
    [TASK_CHECK_POSTGRES_FORWARDER] = { "the forwarder to PostgreSQL",
        FORWARDER(FORWARD_CHECK_MODE, POSTGRES_FORWARDER_SETTINGS, POSTGRES_UID, NULL) },
    [SERVICE_REDIS_FORWARDER] = { "forwarder",
        FORWARDER(FORWARD_MODE, REDIS_FORWARDER_SETTINGS, REDIS_UID, &redis_socket) },
    [TASK_CHECK_REDIS_FORWARDER] = { "the forwarder to Redis",
        FORWARDER(FORWARD_CHECK_MODE, REDIS_FORWARDER_SETTINGS, REDIS_UID, NULL) },

    [SERVICE_NGINX] = { "nginx", NGINX(NULL, "nginx.conf") },
    [TASK_CHECK_NGINX] = { "nginx", NGINX("-tq", NGINX_DRAFT_DIR "/nginx.conf") },

    /* Every key has an expiry, so at the limit the oldest records make room. */
    [SERVICE_REDIS] = {
        "redis", &redis_program,
        CHOICES("redis-server", "--port", "0", "--unixsocket", (REDIS_SOCKET),
                "--unixsocketperm", "660", "--dir", (REDIS_DIR), "--appendonly", "yes",
                "--save", "", "--maxmemory", "512mb", "--maxmemory-policy", "volatile-lru",
                "--maxclients", "8000", "--logfile", (REDIS_RUN_DIR "/redis.log"),
                "--loglevel", "warning"),
        .uid = REDIS_UID, .gid = BACKEND_GID, .offline = true },
};
/* clang-format on */

/* A socket's group is how Redis lets others in. The real root's would open much else. */
void redis_forwarder_set_group(const char *address)
{
    struct stat info;
    bool is_socket = address[0] == '/' && lstat(address, &info) == 0 && S_ISSOCK(info.st_mode);
    if (is_socket && (info.st_gid != 0 || is_rootless()))
        services[SERVICE_REDIS_FORWARDER].gid = services[TASK_CHECK_REDIS_FORWARDER].gid =
            info.st_gid;
}
