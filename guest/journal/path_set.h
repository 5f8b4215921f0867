/*
 * A set of paths in the workspace, each with marks. Its memory is bounded: when it is full, it
 * notes a folder above the path as a tree instead. Paths are as in proto/history.h.
 */
#pragma once

#include "lib/json.h"

enum {
    MARK_TREE = 1,       /* anything beneath the path may have changed too */
    MARK_SANDBOX = 2,    /* the sandbox may have changed it */
    MARK_HOST = 4,       /* the host may have */
    MARK_UNSTAMPED = 8,  /* its stamp may not show the change */
    MARK_SUSPECTED = 16, /* no event told of it, so it has probably not changed */
};

struct path_set {
    json_t *marks; /* by path; NULL while it is empty */
    size_t weight;
};

void path_set_free(struct path_set *set);
#define owned_path_set owned_by(path_set_free)

void path_set_add(struct path_set *set, const char *path, unsigned marks);
/* Leaves `from` empty. */
void path_set_move(struct path_set *into, struct path_set *from);
/* The marks of `path`, with those of every tree that holds it. */
unsigned path_set_marks(const struct path_set *set, const char *path);
/*
 * The paths that lie in none of the set's trees, in the order of their bytes, and NULL. The caller
 * frees the vector; the strings are borrowed.
 */
const char **path_set_tops(const struct path_set *set);

/* Moves out what only the host has changed, and what can be saved apart from the rest. */
struct path_set path_set_take_hosts(struct path_set *set);

/* Given that the first `size` bytes of `path` name a file, how many name its folder. */
size_t path_parent_size(const char *path, size_t size);
/* Whether `path` is `top` or lies beneath it. */
bool path_is_in(const char *path, const char *top);
/* `folder`, and then `name` in it. */
char *path_join_name(const char *folder, const char *name);
