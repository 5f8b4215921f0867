/*
 * What an undo, a restore or an apply is to do: for each path, the version that it has now and the
 * one that is wanted. A plan is made from the history alone, and changes nothing.
 */
#pragma once

#include "proto/rewrite.h"
#include "store/history/history.h"

struct plan_step {
    char *path;
    struct saved_version now, wanted;
    struct buffer merged; /* the wanted content, if no history has it */
    unsigned flags;       /* enum step_flags */
    size_t source;
    bool dropped;
};

struct plan {
    /* These five are borrowed. */
    struct history *history; /* of the sandbox that is to change */
    struct history *source;  /* has the wanted contents: the same, or a fork's */
    const json_t *scope;
    const json_t *refused; /* by path: the enum refusal that the guest gave an earlier plan */
    const json_t *mounts;  /* the absolute paths of the host's folders */

    struct plan_step *steps;
    size_t count, capacity;
    /* By path, each with a reason. A conflict stops the whole plan, and what is left does not. */
    json_t *conflicts, *left;

    json_t *unknown_folders; /* whose contents the wanted state does not have */
    size_t path_bytes, merged_size;
    int64_t deadline; /* for the costly parts: merges, and the search for renamed folders */
};

struct plan plan_begin(const json_t *scope, const json_t *refused, const json_t *mounts);
void plan_free(struct plan *plan);
#define owned_plan owned_by(plan_free)

/* Each of these four takes a path at most once, and a folder before what it holds. */

/* Does nothing if the versions are alike, and names the path if the wanted one was not saved. */
int plan_replace(struct plan *plan, const char *path, const struct saved_version *now,
                 const struct saved_version *wanted, unsigned flags, struct error *err);
/* Makes the change `from` one version of `source` `to` another, and keeps what else has changed. */
int plan_merge(struct plan *plan, const char *path, const struct saved_version *from,
               const struct saved_version *to, struct error *err);
void plan_conflict(struct plan *plan, const char *path, const char *reason);
void plan_leave(struct plan *plan, const char *path, const char *reason);

/* Takes back the steps, conflicts and notes at and beneath each .git that is a key. */
void plan_drop_repositories(struct plan *plan, const json_t *repositories);

/* The length of the start of `path` that ends with the name .git, or 0. */
size_t git_folder_length(const char *path);
/*
 * Later commits may need any object, so none is removed from the .git folders whose paths are the
 * keys of `repositories`.
 */
void plan_keep_git_objects(struct plan *plan, const json_t *repositories);

/* plan_replace() without its checks. */
int plan_add_step(struct plan *plan, const char *path, const struct saved_version *now,
                  const struct saved_version *wanted, unsigned flags, struct error *err);
void plan_step_free(struct plan_step *step);
/* Whether the step removes or overwrites what the history has no copy of. */
bool plan_step_destroys_unsaved(const struct plan_step *step);
bool plan_is_in_mount(const struct plan *plan, const char *path);

/* The same kind and content, whatever the mode and owner. */
bool versions_have_same_content(const struct saved_version *first,
                                const struct saved_version *second);
bool versions_have_same_time(const struct saved_version *first, const struct saved_version *second);
bool version_is_generated(const struct saved_version *version);

/* As history_last_change(), with what that entry did to the path. `change` borrows `path`. */
int plan_last_change(const struct plan *plan, const char *path, int64_t number, bool by_host,
                     struct history_entry *entry, struct history_change *change, struct error *err);
