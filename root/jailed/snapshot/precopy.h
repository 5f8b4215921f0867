/* Copying a sandbox's files while it runs, so that little is left to do while it is frozen. */
#pragma once

#include "root/fs/jail_serve.h"

/*
 * Makes the empty folder "to" a "previous" for capture.h, and writes its index to standard output.
 * It gets a copy of each file of the changing tree "from" that was last changed before `settled`,
 * by the file system's clock. Each write that began before then must have ended. A file that cannot
 * be copied is left out.
 */
jail_function precopy_run;
