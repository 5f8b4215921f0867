/* All that `hutch up` holds while it runs. */
#pragma once

#include "cli/up/homes.h"
#include "cli/up/manifests.h"
#include "cli/up/signals.h"
#include "cli/up/stack.h"

struct server {
    const json_t *flags;
    struct config config;
    char *program;
    char *state_path;
    struct ports ports;
    struct homes homes;
    struct keys keys;
    struct manifests manifests;
    struct stack stack;
    struct signals signals;
    bool serving;
};
