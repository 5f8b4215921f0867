/*
 * `hutch up` is two processes. hutch-manager has no privilege, and decides when each service starts
 * and stops. Root's monitor does what it asks, and takes only numbers from it. So the manager can
 * stop the server, but it chooses no program, id or setting, and sees no secret.
 */
#pragma once

#include "proto/members.h"

/* The manager's descriptors. */
#define MANAGER_REQUEST_FD 3  /* it sends a request, and waits for the reply */
#define MANAGER_EVENT_FD 4    /* root sends events; a manager that fails sends back why */
#define MANAGER_TERMINAL_FD 5 /* shows a hang-up; closed with no terminal, and under nohup */

enum service {
    SERVICE_REDIS,
    SERVICE_REDIS_FORWARDER,
    SERVICE_POSTGRES_FORWARDER,
    SERVICE_SUPERVISOR,
    SERVICE_METER,
    SERVICE_WATCHDOG,
    SERVICE_BACKGROUND,
    SERVICE_RELAY,
    SERVICE_WORKER,
    SERVICE_NGINX,

    /* These do one task, and exit. */
    TASK_FIRST,
    TASK_CHECK_REDIS_FORWARDER = TASK_FIRST,
    TASK_CHECK_REDIS_LOGIN,
    TASK_CHECK_POSTGRES_FORWARDER,
    TASK_PROBE,
    TASK_PREPARE,
    TASK_CHECK_TOOLS,
    TASK_CHECK_NGINX,
    TASK_APPLY_SETTINGS,
    TASK_LEAVE,
    SERVICE_COUNT,
};

enum manager_op {
    MANAGER_SETTINGS = 1, /* gives them as `text`, and 1 if the server has been announced */

    /* These take `service`, and `number` for one of the workers. */
    MANAGER_OPEN,    /* opens its program and sockets */
    MANAGER_START,   /* gives its pid, and its name as `text`; or waits for a task's end */
    MANAGER_DISMISS, /* removes its pid file */

    /* These take `pid`. But for the last, they do nothing unless it is a running service's. */
    MANAGER_SIGNAL,   /* sends the signal `number` */
    MANAGER_STOP,     /* waits for its end, of which no event follows */
    MANAGER_CHILDREN, /* gives their pids as `text` */
    MANAGER_LISTENS,  /* gives 1 while it has the listening socket of `service` */

    MANAGER_HOLD, /* makes HOLD_FILE, or removes it if `number` is 0 */
    MANAGER_CLOSE_PORTS,
    MANAGER_CLOSE_FASTCGI,
    MANAGER_EMPTY_REDIS,
    MANAGER_IS_EXPELLED, /* gives 1 if this node has to leave its cluster */

    /* The first two give a number that changes with the files. */
    MANAGER_LOOK_AT_TOOLS,
    MANAGER_LOOK_AT_PEERS,
    MANAGER_LOAD_TOOLS,
    MANAGER_LOAD_PEERS, /* gives 1 if it wrote a list, which nginx has yet to read */

    MANAGER_ANNOUNCE, /* tells clients, the operator and systemd that the server is ready */
    MANAGER_RELOAD,   /* a failure changes nothing; gives 1, and `err`, if it was done in part */
    MANAGER_RELOADED, /* due after that, in any case */
    MANAGER_WITHDRAW, /* tells clients and systemd that the server is stopping */
};

struct manager_request {
    uint32_t op, service, number;
    int32_t pid;
};

struct manager_reply {
    int64_t result; /* negative if `err` is set */
    struct error err;
    char text[8 * KIB];
};

/* Root got a signal. With SIGCHLD, the service `pid` has ended, and `code` is its wait status. */
struct manager_event {
    int32_t signal, code, pid;
};

/* The exit status of a service whose program never began. */
#define PROCESS_NOT_RUN 127

/* hutch-config makes these for each plan. */
struct manager_settings {
    const char *log_level, *state_dir;
    const char *plain_address, *tls_address, *node_address; /* as in proto/plan.h, or "" */
    int64_t workers, drain_seconds;
    bool external_redis, postgres, cluster, custom_tools;
    /* By the last reload. */
    bool nginx_changed, background_changed, meter_changed, relay_changed;
};

extern const struct field manager_settings_fields[];
