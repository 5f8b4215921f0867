#include "lib/pids.h"

#include "lib/io.h"
#include "lib/text.h"

void pids_free(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){ 0 };
}

void pids_add(struct pids *pids, pid_t pid)
{
    const size_t step = 256;
    if (pids->count % step == 0)
        pids->items = xrealloc(pids->items, (pids->count + step) * sizeof(*pids->items));
    pids->items[pids->count++] = pid;
}

void pids_load(struct pids *pids, int dir, const char *path)
{
    owned_buffer struct buffer list = { 0 };
    struct error ignored;
    file_load(dir, path, &list, &ignored);

    int64_t pid;
    for (char *rest = list.data; rest && parse_count(strsep(&rest, " \n"), &pid);)
        pids_add(pids, (pid_t)pid);
}

bool pids_contain(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++) {
        if (pids->items[i] == pid)
            return true;
    }
    return false;
}
