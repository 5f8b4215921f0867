/* What each of the server's processes runs, as whom, and with which sockets and settings. */
#pragma once

#include <sys/types.h>

#include "proto/manager.h"

#define SERVICE_DESCRIPTORS 4

/*
 * A program, socket or pipe that root holds open for as long as it serves. So a restart runs the
 * same version wherever its file is, and a socket keeps what arrives meanwhile.
 */
struct descriptor {
    int (*open)(const struct descriptor *descriptor, struct error *err);
    const char *name;
    int type; /* these three are a socket's */
    uid_t owner;
    gid_t group;
    int fd; /* 0 until it is opened */
};

/* The `open` of a program in libexec, whose name is such as "relay". */
int open_own_program(const struct descriptor *program, struct error *err);
/* Does nothing to one that has been opened, or that has no `open`. */
int descriptor_open(struct descriptor *descriptor, struct error *err);

extern struct descriptor config_program, relay_program, fastcgi_socket;
/* nginx's, which root/init/ports.c opens. The last two are open only in a cluster. */
extern struct descriptor plain_port, tls_port, node_port, link_socket;

struct service_spec {
    const char *name;
    struct descriptor *program;
    const char *const *argv;
    const char *settings; /* the plan's entry for its one variable, or NULL */
    const char *variable; /* its name, unless that is SETTINGS_VARIABLE */
    uid_t uid;
    gid_t gid;
    bool offline; /* it gets a network namespace with nothing in it */
    bool drains;  /* SIGTERM would let it linger, so it is killed if root's process dies */
    struct descriptor *descriptors[SERVICE_DESCRIPTORS]; /* become 3 and on, as far as open */
};

int service_spec_open(const struct service_spec *spec, struct error *err);

extern struct service_spec services[SERVICE_COUNT];
/* The group of the forwarder to Redis depends on where Redis is, so this comes first. */
void redis_forwarder_set_group(const char *address);
