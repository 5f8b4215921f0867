/*
 * Packing and unpacking a folder. The guest runs itself again for this, as a command: so an
 * archive is parsed with the workload's powers, under the sandbox's limits.
 *
 *     hutch-guest archiver pack tar.gz|zip [PATTERN]...    the current folder, to standard output
 *     hutch-guest archiver unpack <bytes>                  standard input, into the current folder
 *
 * What matches a shell pattern is left out. As in .gitignore, a pattern with a slash before its end
 * matches paths from the top, any other matches names, and a last slash means only folders.
 *
 * A failure exits with an errno, and says why on standard error.
 */
#pragma once

#include "lib/merge.h"

#define ARCHIVER_ROLE "archiver"

/* A tar.gz with an entry for the folder itself, which carries its mode. */
#define FORMAT_WITH_TOP "tar.gz+top"

/* In unpacking, each link that is against the policy is left out, with a line on standard error. */
int archiver_main(char *const *arguments, enum link_policy links);

/* A zip can be unpacked only from a file. */
bool archiver_is_zip(const char *start);
