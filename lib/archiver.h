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

#define ARCHIVER_ROLE "archiver"

int archiver_main(const char *action, const char *parameter);
