/* What the handlers add to the guest besides operations. handlers/system/guest/hooks.c has it. */
#pragma once

/* A job for which the guest runs itself again, as a command: `hutch-guest NAME ARGUMENT...`. */
struct role {
    const char *name;
    int least_arguments;
    int (*run)(char **arguments); /* they end with NULL; returns the exit status */
};

struct guest_hooks {
    const struct role *roles; /* ends with { 0 } */
    void (*before_serving)(void);
    /* As the sandbox stops: before its programs get SIGTERM, and after they have ended. */
    void (*before_stopping)(void);
    void (*after_stopping)(void);
};

extern const struct guest_hooks guest_hooks;
