#pragma once

#include "root/fs/jail_serve.h"

/*
 * How the chain "after", of a layer or a frozen sandbox, differs from the chain "before". If it is
 * a sandbox's, standard input has the inode index of "before". Writes snapshot_diff's changes,
 * patch and truncated to standard output, as JSON.
 */
jail_function diff_describe;
