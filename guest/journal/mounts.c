#include "guest/journal/mounts.h"

#include <limits.h>
#include <mntent.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "lib/pathname.h"
#include "lib/thread.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static json_t *kinds; /* by mount point */
static json_t *ways;  /* the folders above writable mounts */
static atomic_bool any, any_of_host;

/* Hardening binds the sandbox's own folders over themselves, so those have the root's device. */
static enum mount_kind kind_of(const struct mntent *mount)
{
    struct stat root, info;
    if (hasmntopt(mount, MNTOPT_RO))
        return MOUNT_READ_ONLY;
    return stat("/", &root) == 0 && lstat(mount->mnt_dir, &info) == 0 && S_ISDIR(info.st_mode) &&
                   info.st_dev != root.st_dev
               ? MOUNT_HOST
               : MOUNT_OWN;
}

/* A later mount hides an earlier one at the same point. */
static json_t *read_table(FILE *table)
{
    const int line_limit = 16 * PATH_MAX;
    owned_mem char *line = xrealloc(NULL, line_limit);
    json_t *found = json_object();

    for (struct mntent mount; getmntent_r(table, &mount, line, line_limit);) {
        if (!pathname_within(mount.mnt_dir, JOURNAL_TOP))
            continue;
        const char *rest = mount.mnt_dir + strlen(JOURNAL_TOP);
        json_object_set_new_nocheck(found, rest + (*rest == '/'), json_integer(kind_of(&mount)));
    }
    return found;
}

void mounts_load(void)
{
    owned_file FILE *table = fopen("/proc/self/mounts", "re");
    if (!table)
        return;

    hold_mutex(&mutex);
    json_decref(kinds);
    json_decref(ways);
    kinds = read_table(table);
    ways = json_object();
    any = json_object_size(kinds) > 0;

    const char *path;
    json_t *kind;
    json_object_foreach (kinds, path, kind) {
        if (json_integer_value(kind) != MOUNT_HOST)
            continue;
        any_of_host = true;
        for (size_t size = strlen(path); size > 0;) {
            size = path_parent_size(path, size);
            json_object_setn_new_nocheck(ways, path, size, json_true());
        }
    }
}

enum mount_kind mounts_kind(const char *path)
{
    if (!any)
        return MOUNT_OWN;

    hold_mutex(&mutex);
    size_t size = strlen(path);
    while (size > 0 && !json_object_getn(kinds, path, size))
        size = path_parent_size(path, size);

    enum mount_kind kind = (enum mount_kind)json_integer_value(json_object_getn(kinds, path, size));
    return kind == MOUNT_READ_ONLY && json_object_get(ways, path) ? MOUNT_HOST : kind;
}

bool mounts_any(void)
{
    return any;
}

bool mounts_any_of_host(void)
{
    return any_of_host;
}

void mounts_mark_hosts(struct path_set *set, unsigned marks)
{
    hold_mutex(&mutex);
    const char *path;
    json_t *kind;
    json_object_foreach (kinds, path, kind) {
        if (json_integer_value(kind) == MOUNT_HOST)
            path_set_add(set, path, marks);
    }
}
