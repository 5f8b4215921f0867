/* Turns dirty paths into the records of a save. It watches each folder that it lists. */
#pragma once

#include "guest/journal/path_set.h"
#include "proto/history.h"

typedef int record_sink(const struct history_record *record, void *context, struct error *err);

struct listing {
    const struct path_set *dirty;
    bool by_host;  /* the save's author */
    bool no_store; /* so what is as the base has it needs no record */
    bool thorough; /* puts off no large file */
    record_sink *sink;
    void *context;
};

int listing_run(const struct listing *listing, struct error *err);

/* {paths, bytes} of what a listing would find. It gives up counting soon. */
json_t *listing_estimate(const struct path_set *dirty);
/* Whether the workspace is empty, or all as its base has it. This takes no walk. */
bool listing_workspace_is_untouched(void);
