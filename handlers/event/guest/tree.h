/* Watching the workspace for changes. Nothing here locks. */
#pragma once

#include "lib/json.h"

struct tree {
    int inotify;
    json_t *folders; /* paths, by watch descriptor */
    json_t *changes; /* events not yet published, by path */
    bool partial;    /* some folders are not watched */
    uint32_t edit;   /* the cookie of a draft that is replacing a file */
};

extern const char tree_too_large[];

void tree_open(struct tree *tree);
void tree_close(struct tree *tree);
/* Call when `inotify` is readable. Changes to one path in quick succession become one event. */
void tree_publish_changes(struct tree *tree);
