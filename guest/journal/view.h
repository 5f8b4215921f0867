/*
 * Reading the workspace as history sees it, or its base. The files are untrusted and may be
 * changing, so no link is followed. Paths are as in proto/history.h.
 */
#pragma once

#include <sys/stat.h>

#include "proto/history.h"

/* For one thread. It keeps open the last folder that it looked in. */
struct view {
    int dir; /* borrowed; -1 in the view of no base */
    const char *top;
    char *folder_path;
    int folder;
    char *covered; /* the last folder that passed view_covers() */
};

struct view view_of_workspace(void);
struct view view_of_base(void);
void view_close(struct view *view);
#define owned_view owned_by(view_close)

/* Returns the folder of `path`, which the view owns until its next use, or -1 with errno set. */
int view_locate(struct view *view, const char *path, const char **name);
/* Whether this errno says that nothing is at the path. */
bool view_is_absence(int code);
/* Whether a second try could go better. */
bool view_is_passing_failure(int code);

struct sighting {
    const char *path;
    struct history_version version;
    struct stat info;
    bool left_out; /* a read-only mount, or what could not be looked at; then only `path` is set */
};

/* EMFILE and the like are the only failures. */
int view_look(struct view *view, const char *path, struct sighting *sighting, struct error *err);

/* Returns 1 if each folder above `path` is there, and is one that history looks into. */
int view_covers(struct view *view, const char *path, struct error *err);

/* Returns 1 to go into a readable folder, 0 to go on without, or an error that ends the walk. */
typedef int sighting_visitor(const struct sighting *sighting, void *context, struct error *err);

enum {
    VIEW_WATCH = 1,        /* watches each folder before it is read */
    VIEW_FOLDERS_ONLY = 2, /* which spares a system call for each file */
};

/* Visits `top`, also if nothing is there, and then what exists beneath it. */
int view_walk(struct view *view, const char *top, unsigned flags, sighting_visitor *visit,
              void *context, struct error *err);
/* Watches the workspace's folders at and beneath `top`. */
int view_watch(const char *top, struct error *err);

/* Of a file or a link. Anything else gives nothing. */
struct history_version version_of_file(const struct stat *info);
/* Whether two looks, which may be in different views, found a file or folder in the same state. */
bool stats_agree(const struct stat *one, const struct stat *other);
/* Whether the file changed so lately that one more change might leave its ctime as it is. */
bool stat_is_racy(const struct stat *info);
#define CLOCK_TICK_MS 20
