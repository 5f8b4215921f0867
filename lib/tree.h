#pragma once

/*
 * Removes `name` under `parent` and all that it holds. The tree is untrusted: no link is followed,
 * and any depth takes a bounded number of descriptors. Returns 0, also when there was nothing to
 * remove, or -1 with errno set.
 */
int tree_remove(int parent, const char *name);
