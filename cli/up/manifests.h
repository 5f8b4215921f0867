/* The operator's folder of custom tools. handlers/custom/contract.h says where they go. */
#pragma once

#include "cli/up/config.h"
#include "cli/up/stack.h"

struct manifests {
    const char *folder; /* NULL without --tools-dir */
    json_t *seen;       /* the files at the last look, or why they could not be read */
    int64_t next_look;
};

/* Before the stack starts, whose first worker refuses a bad one. */
int manifests_publish(struct manifests *manifests, const struct config *config, struct error *err);
/* Puts a change in force, or logs why not. Returns when to call again, or NO_DEADLINE. */
int64_t manifests_follow(struct manifests *manifests, const struct stack *stack);
void manifests_free(struct manifests *manifests);
