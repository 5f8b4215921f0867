/* The plan that hutch-config is making; see proto/plan.h. */
#pragma once

#include "proto/config.h"
#include "proto/plan.h"
#include "proto/settings.h"

/* What a later job needs, and no service does. */
struct notes {
    const char *public_host;
    json_t *exposed;   /* the mounts, and earlier ones that a running sandbox may still write to */
    json_t *egress_ca; /* its keys are the base64 of each certificate of --egress-ca */
    json_t *cluster_secret; /* see proto/cluster_secret.h; or NULL */
    const char *issued_for; /* all that went into the certificate, if we made it */
    int64_t node_issued;    /* when the one for other nodes was made */
};

struct planner {
    struct config config;
    struct settings settings;
    struct notes notes;
    const struct planner *earlier; /* at a reload, what is in force; otherwise NULL */
    json_t *request, *answer;      /* entries */
    json_t *kept;                  /* owns all that the three structures point to */
};

/* Takes the reference to `request`, which may be NULL, and goes on from where that plan ended. */
struct planner planner_open(json_t *request);
/* Adds the three structures, and each service's settings, to the answer. */
void planner_finish(struct planner *planner);
void planner_free(struct planner *planner);
#define owned_planner owned_by(planner_free)

/* These return what lives as long as the planner. The first takes the reference to `value`. */
json_t *planner_keep(struct planner *planner, json_t *value);
const char *planner_text(struct planner *planner, const char *format, ...) printf_like(2, 3);

/* An entry of the request, or "". */
const char *planner_given(const struct planner *planner, const char *name);
/* The command's converted options, and one of its operands or NULL. */
json_t *planner_options(struct planner *planner);
const char *planner_operand(const struct planner *planner, int index);
/* Adds to the answer `text`, under the name that the format gives. */
void planner_add(struct planner *planner, const char *text, const char *name_format, ...)
    printf_like(3, 4);
