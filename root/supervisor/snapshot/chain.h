/*
 * Layers, and how they lie on each other. A snapshot's layer, LAYERS_DIR/<id>, has the form of a
 * sandbox's folder (layers.h) and never changes. Its `base` names the layer beneath it, if any.
 */
#pragma once

#include "lib/error.h"
#include "proto/layer.h"

struct chain {
    char *build, *image;            /* the image build's id, and its tree */
    char *folders[LAYER_LIMIT + 1]; /* from the top down */
    int count;
};

void chain_free(struct chain *chain);
#define owned_chain owned_by(chain_free)

/* Of a sandbox's folder, or of a layer's. */
int chain_load(const char *images, const char *folder, struct chain *chain, struct error *err);
/* Whether two such folders come from one sandbox, with no restore in between. */
bool chain_same_lineage(const char *one, const char *other);

char *layer_folder(const char *id);
/* Makes such a folder, with an empty tree and no links, and returns a descriptor for it. */
int chain_make_folder(const char *path, struct error *err);
/* The text of one of the links beside the tree of such a folder, or NULL with errno set. */
char *chain_read_link(const char *folder, const char *name);
/* Copies such a link, if `folder` has it. */
int chain_copy_link(const char *folder, const char *name, int to_folder, struct error *err);
/* After a failed read of such a folder: ERROR_LAYER_MISSING if errno says that it has gone. */
int chain_refuse_folder(const char *folder, struct error *err);
