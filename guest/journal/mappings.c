#include "guest/journal/mappings.h"

#include "guest/journal/authors.h"
#include "guest/journal/content.h"
#include "guest/journal/mounts.h"
#include "lib/text.h"
#include "lib/thread.h"

#define MAPPED_FILE_LIMIT 256
/* History keeps no content of a larger one. */
#define MAPPED_SIZE_LIMIT GIB

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static json_t *checksums; /* by path */

static void add_files_of(pid_t pid, json_t *mapped)
{
    owned_mem char *name = xformat("/proc/%d/maps", pid);
    owned_file FILE *maps = fopen(name, "re");
    owned_mem char *line = NULL;

    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        const char *rights = strchr(line, ' ');
        const char *path = text_after(strchr(line, '/'), JOURNAL_TOP "/");
        if (path && (text_after(rights, " rw-s") || text_after(rights, " rwxs")) &&
            strlen(path) <= HISTORY_PATH_LIMIT && json_object_size(mapped) < MAPPED_FILE_LIMIT)
            json_object_setn_new_nocheck(mapped, path, strcspn(path, "\n"), json_integer(0));
    }
}

/* -1 for a file that is gone, or that history leaves out. */
static int64_t checksum_at(struct view *view, const char *path)
{
    struct stat info;
    owned_fd int file =
        view_covers(view, path, &(struct error){ 0 }) > 0 ? content_open(view, path, &info) : -1;
    if (file < 0 || (size_t)info.st_size > MAPPED_SIZE_LIMIT)
        return -1;
    return content_checksum(file, info.st_size);
}

bool mappings_look(struct path_set *dirty)
{
    owned_pids struct pids processes = { 0 };
    owned_view struct view view = view_of_workspace();
    json_t *mapped = json_object();

    hold_mutex(&mutex);
    authors_list_processes(&processes);
    for (size_t i = 0; i < processes.count; i++)
        add_files_of(processes.items[i], mapped);

    /* One that is no longer mapped may have been written since the last look. */
    json_auto_t *earlier = checksums, *all = json_copy(mapped);
    json_object_update_missing(all, earlier);
    checksums = mapped;

    const char *path;
    json_t *ignored;
    json_object_foreach (all, path, ignored) {
        const json_t *before = json_object_get(earlier, path);
        int64_t checksum = checksum_at(&view, path);
        if (checksum < 0)
            json_object_del(mapped, path);
        else if (!before || json_integer_value(before) != checksum)
            path_set_add(dirty, path, MARK_SANDBOX | MARK_UNSTAMPED);
        json_integer_set(json_object_get(mapped, path), checksum);
    }
    return json_object_size(mapped) > 0;
}
