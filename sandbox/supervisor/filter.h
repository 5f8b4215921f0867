/* The seccomp filter of every process in a sandbox, the guest included. */
#pragma once

#include <linux/filter.h>

#include "lib/error.h"

struct filter {
    struct sock_fprog allowed, exceptions;
};

/* Takes milliseconds, so the supervisor does it once. */
int filter_compile(struct filter *filter, struct error *err);
int filter_install(const struct filter *filter, struct error *err);
