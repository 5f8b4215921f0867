/* The server's processes: what each runs, as whom, and in which order. */
#pragma once

#include "cli/up/part.h"
#include "cli/up/ports.h"
#include "lib/key.h"

#define STACK_LIMIT 72

struct keys {
    char operator_key[KEY_SIZE], agent_key[KEY_SIZE];
    char seal_key[KEY_SIZE]; /* see lib/seal.h */
};

struct stack {
    struct part parts[STACK_LIMIT];
    size_t count;
};

/* Finds the parts from `program`, our own path. After a failure too, stack_stop() must follow. */
int stack_start(struct stack *stack, const char *program, const struct config *config,
                const struct ports *ports, const struct keys *keys, struct error *err);
/* Reaps all that has ended, orphans included. Returns the name of a part among them, or NULL. */
const char *stack_reap(struct stack *stack);
/* Starts the parts that are down. Returns when to call again, or NO_DEADLINE. */
int64_t stack_revive(struct stack *stack);
void stack_stop(struct stack *stack);
