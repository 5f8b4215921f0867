/*
 * A program that serves a Unix socket. It starts when it is first needed, and again when it is
 * needed after it has ended. While it runs, one thread keeps the end of its output.
 */
#pragma once

#include "guest/limits.h"
#include "guest/process.h"

struct app_server {
    const char *name;
    const char *script; /* for sh, with the socket as $1; exits 127 if it is not installed */
    const char *extra;  /* its $2 */
    const char *socket;
    const char *probe;  /* a path that gives 200 once it is ready; without one, listening will do */
    const char *remedy; /* how to install it */
    bool is_editor;     /* history names it for the files that it changes */

    /* The rest is private to app_server.c. */
    enum { SERVER_DOWN, SERVER_STARTING, SERVER_UP } state;
    struct process process;
    int output;
    struct buffer output_tail;
    struct ending ending;
    struct limit_hits hits_before; /* as it started */
    int64_t started, ended;
    int short_lives; /* in a row */
};

/* Returns once it answers. Any number of tasks may wait for the same start. */
int app_server_ensure(const struct task *task, struct app_server *server, struct error *err);
