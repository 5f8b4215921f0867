/*
 * Packing and unpacking, by libarchive. The guest runs itself again for this, as a command: so an
 * archive is parsed with the workload's powers, under the sandbox's limits.
 *
 *     hutch-guest archiver pack tar.gz|zip     the current folder, to standard output
 *     hutch-guest archiver unpack <bytes>      standard input, into the current folder
 *
 * A failure exits with an errno, and says why on standard error.
 */
#pragma once

#include <stdbool.h>

#define ARCHIVER_ROLE "archiver"

enum outward_links {
    LINKS_KEPT,     /* for merge_folder() to refuse */
    LINKS_LEFT_OUT, /* each with a line on standard error */
};

int archiver_main(const char *action, const char *parameter, enum outward_links links);

/* A zip can be unpacked only from a file. */
bool archiver_is_zip(const char *start);
