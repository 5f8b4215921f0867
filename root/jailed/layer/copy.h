/* Copying one file of a layer, with its owner, mode, times, holes and extended attributes. */
#pragma once

#include "lib/metadata.h"
#include "root/jailed/layer/view.h"

/*
 * Anything but a folder, under the same name. A stub that was found in a view gets its contents.
 * Any other stays a stub, so `filter` must then be xattr_is_of_layer().
 */
int copy_file(const struct dentry *file, int to_folder, xattr_filter *filter, struct error *err);
