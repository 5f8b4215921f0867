#include "proto/history_due.h"

#include "lib/io.h"
#include "proto/layout.h"

void history_mark_due(const char *sandbox)
{
    owned_mem char *path = xformat(HISTORY_DUE_DIR "/%s", sandbox);
    owned_fd int mark = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}
