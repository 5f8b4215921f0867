/* A subcommand of `hutch`. Its options are fields, so they are checked as any argument is. */
#pragma once

#include "proto/field.h"
#include "proto/print.h"

#define EXIT_USAGE 2

/* The tag of a FIELD_WORDS option that is given once for each word, which may then hold spaces. */
#define OPTION_REPEATS (1U << 31)

/* clang-format off */
#define JSON_OPTION { .name = "json", .type = FIELD_FLAG, .help = "Print JSON." }
#define ROOTLESS_OPTION \
    { .name = "rootless", .type = FIELD_FLAG, .help = "As an ordinary user, in its own folders." }
/* clang-format on */

struct invocation {
    const struct command *command;
    json_t *given;   /* the options on the command line, as they were typed */
    json_t *options; /* converted, and with defaults */
    char **operands; /* ends with NULL */
    int operand_count;
    char **argv; /* the whole command line */
};

/* Returns the exit status, or a negative errno. */
typedef int command_function(const struct invocation *invocation, struct error *err);

struct command {
    const char *name, *operands, *summary, *details;
    const struct field *options; /* a one-letter alias is a short option */
    int least_operands, most_operands;
    bool options_first;    /* the first operand ends the options, as with ssh */
    int failure;           /* the exit status after an error, if not 1 */
    command_function *run; /* in `hutch` itself, */
    const char *program;   /* or else the program in libexec that `hutch` becomes */
};

/*
 * Parses `hutch COMMAND [OPTION]...`, and prints the help or a usage error, or else calls `run` and
 * prints its error. Returns the exit status.
 */
int command_run(const struct command *command, command_function *run, int argc, char **argv);

/* Whether `options` ask for rootless mode, or this process is in it already. */
bool rootless_wanted(const json_t *options);
