/* What the tree of a layer, or of a sandbox's own files, may hold. */
#pragma once

#include "proto/rootless.h"

/* The most layers between a sandbox and its image. Each slows every start and lookup a little. */
#define LAYER_LIMIT 16
#define CHAIN_LIMIT (LAYER_LIMIT + 2)
/* The most folders within folders. */
#define LAYER_DEPTH_LIMIT 512

#define OVERLAY_PREFIX (is_rootless() ? "user.overlay." : "trusted.overlay.")
#define OVERLAY_OPAQUE (is_rootless() ? "user.overlay.opaque" : "trusted.overlay.opaque")
#define OVERLAY_REDIRECT "trusted.overlay.redirect" /* rootless overlays have none */
/* Marks a stub: a file whose contents are in a layer beneath, at its own path or its redirect. */
#define OVERLAY_METACOPY "trusted.overlay.metacopy"

/* Filters for lib/metadata.h. The extended attributes that a sandbox can see. */
bool xattr_is_portable(const char *name);
/* Those, and the three that say how a folder or a stub meets the layers beneath. */
bool xattr_is_of_layer(const char *name);
