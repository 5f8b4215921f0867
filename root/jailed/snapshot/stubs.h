/*
 * Layers share their unchanged files by hard links, and an overlay would show that count of links,
 * for which gzip and others refuse a file. So a layer is mounted beneath a tree of stubs: empty
 * files of its files' sizes, owners and modes, whose contents the overlay takes from beneath.
 */
#pragma once

#include "root/fs/jail_serve.h"

/* Fills the empty folder "to" with the stubs of the tree "from". The data is a space_budget. */
jail_function stubs_make;
