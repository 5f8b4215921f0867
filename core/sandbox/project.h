/* What a sandbox remembers of its project's set-up (project_setup.h): its setting `project`. */
#pragma once

#include "store/tables/sandboxes.h"

#define SETUP_JOB "devcontainer"
/* As root, tar would restore owners and set-id bits, which a writable mount refuses. */
#define TAR_VARIABLE "TAR_OPTIONS"
#define TAR_OPTIONS "--no-same-owner --no-same-permissions"

struct project_notes {
    json_t *env;    /* the names in the sandbox's `env` that its project gave */
    json_t *set_up; /* its keys are the folders whose commands have been started */
    json_t *fork;   /* present in a fork, which runs no commands */
};

/* The notes borrow from `settings`. */
struct project_notes project_notes_of(const struct sandbox_settings *settings);
void project_put_notes(struct sandbox_settings *settings, struct project_notes notes);

/* Tells the caller what to do if a command's output shows that a mount's `.git` refused it. */
void project_explain_git(const struct sandbox *sandbox, json_t *result);

/*
 * Takes from a fork's copy of the settings the devices, and the mounts that its snapshot has a copy
 * of. The other mounts become read-only.
 */
void project_prepare_fork(const struct sandbox *source, struct sandbox_settings *settings);
/* Before that, if the snapshot has no copies: makes all the source's mounts read-only, in memory.
 */
void project_forgo_copies(struct sandbox *source);
