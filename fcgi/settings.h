/* What `hutch up` tells a worker, through its environment. */
#pragma once

#include <stdint.h>

struct settings {
    const char *timezone;
    const char *tools; /* NULL for all */
    const char *public_url;
    int64_t rate_limit, cgroup_version;
};

extern struct settings settings;

void settings_load(void);
