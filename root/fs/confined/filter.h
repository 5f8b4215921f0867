/* The seccomp filter of every process in a sandbox, the guest included. */
#pragma once

#include <linux/filter.h>

#include "lib/error.h"

/* What a sandbox's mounts let it do to the host's files. */
enum host_access { HOST_UNSEEN, HOST_READABLE, HOST_WRITABLE };

/* root/filters/ has the rules, and compiles them to these when Hutch is built. */
extern const struct sock_fprog filter_allowed, filter_allowed_with_marks, filter_exceptions;
extern const struct sock_fprog filter_host_readable, filter_host_writable; /* each refuses more */
extern const struct sock_fprog filter_in_gvisor; /* which the guest installs there */

/* For HOST_WRITABLE, first, and with CAP_SYS_ADMIN. Returns the listener for the broker. */
int filter_install_brokered(struct error *err);
int filter_install(enum host_access access, struct error *err);
