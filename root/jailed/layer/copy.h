/* Copying one file of a layer, with its owner, mode, times, holes and extended attributes. */
#pragma once

#include "lib/metadata.h"
#include "root/jailed/layer/view.h"

/* Anything but a folder, under the same name. */
int copy_file(const struct dentry *file, int to_folder, struct error *err);
/* The same, with only some of its attributes. */
int copy_file_filtered(const struct dentry *file, int to_folder, xattr_filter *filter,
                       struct error *err);
