#pragma once

#include "root/fs/jail_serve.h"

/*
 * Copies the frozen tree "from" into the empty folder "to", and writes the copy's inode index to
 * standard output. What has not changed since the tree "previous", if there is one, becomes a hard
 * link to its file; standard input has that tree's index.
 *
 * Each folder "mount" that the job says to copy takes the place of what is at its path. The host
 * may be changing it. What the sandbox could not read there is left out, as are FIFOs and sockets.
 */
jail_function capture_run;
/* The same for a tree that will be thrown away: its files are linked, which takes no space. */
jail_function capture_take;
