#include "lib/tree.h"

#include "lib/io.h"
#include "lib/random.h"

#define DEPTH_PER_PASS 48

struct removal {
    int top;
    bool deferred;
};

static int remove_entry(struct removal *removal, int parent, const char *name, int depth);

static int remove_entries(struct removal *removal, DIR *dir, int depth)
{
    for (struct dirent *entry; (entry = dir_next(dir));) {
        if (remove_entry(removal, dirfd(dir), entry->d_name, depth) < 0 && errno != ENOENT)
            return -1;
    }
    return 0;
}

/* A folder too deep for this pass moves to the top, where the next pass finds it. */
static int defer(struct removal *removal, int parent, const char *name)
{
    char fresh[17];
    random_hex(fresh, sizeof(fresh));
    removal->deferred = true;
    return renameat(parent, name, removal->top, fresh);
}

static int remove_entry(struct removal *removal, int parent, const char *name, int depth)
{
    if (unlinkat(parent, name, 0) == 0)
        return 0;
    if (errno != EISDIR)
        return -1;
    if (depth == DEPTH_PER_PASS)
        return defer(removal, parent, name);

    owned_dir DIR *dir = dir_open(parent, name);
    if (!dir || remove_entries(removal, dir, depth + 1) < 0)
        return -1;
    return unlinkat(parent, name, AT_REMOVEDIR);
}

int tree_remove(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;

    owned_dir DIR *top = dir_open(parent, name);
    if (!top)
        return -1;

    struct removal removal = { .top = dirfd(top) };
    do {
        removal.deferred = false;
        rewinddir(top);
        if (remove_entries(&removal, top, 0) < 0)
            return -1;
    } while (removal.deferred);
    return unlinkat(parent, name, AT_REMOVEDIR);
}
