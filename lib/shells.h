/* Which shell an image has. For a process whose root is that image. */
#pragma once

#include <stdbool.h>

struct shell {
    const char *path;
    bool is_bash; /* otherwise it promises only what POSIX does */
};

/* Looks each time, so a shell that has just been installed counts. NULL if there is none. */
const struct shell *shell_find(void);
