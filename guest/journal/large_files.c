#include "guest/journal/large_files.h"

#include <sys/param.h>

#include "guest/journal/content.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "lib/thread.h"

/* A few edits in a row are all saved. After those, a file is read at about this rate. */
#define FREE_READS 3
#define BYTES_PER_SECOND MIB
#define LEAST_WAIT_MS 10000
#define MOST_WAIT_MS 600000

struct large_file {
    char *path;        /* NULL in a free slot */
    struct stat saved; /* as it was last read */
    int reads;         /* in a row, each soon after the one before */
    int64_t due;
    bool waiting, is_dirty_again;
    int held; /* while it is waiting */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct large_file files[64];
#define each_file(file)                                                                            \
    for (struct large_file *file = files; file < files + COUNT_OF(files); file++)

static struct large_file *find(const char *path)
{
    each_file (file) {
        if (text_equal(file->path, path))
            return file;
    }
    return NULL;
}

static void end_wait(struct large_file *file)
{
    if (file->waiting)
        drop_fd(&file->held);
    file->waiting = file->is_dirty_again = false;
}

/* Takes the place of the one that was due longest ago. NULL if all are waiting. */
static struct large_file *add(const char *path)
{
    struct large_file *oldest = NULL;
    each_file (file) {
        if (!file->waiting && (!oldest || file->due < oldest->due))
            oldest = file;
    }
    if (oldest) {
        free(oldest->path);
        *oldest = (struct large_file){ .path = xstrdup(path) };
    }
    return oldest;
}

void large_files_note_read(const char *path, const struct stat *info)
{
    hold_mutex(&mutex);
    bool is_large = (size_t)info->st_size >= LARGE_FILE_SIZE;
    struct large_file *file = find(path) ?: is_large ? add(path) : NULL;
    if (!file)
        return;

    int64_t now = clock_ms(), wait = info->st_size / (off_t)BYTES_PER_SECOND * 1000;
    wait = MIN(MAX(wait, LEAST_WAIT_MS), MOST_WAIT_MS);
    end_wait(file);
    file->reads = now < file->due + wait ? MIN(file->reads + 1, FREE_READS) : 1;
    file->due = now + wait;
    file->saved = *info;
}

bool large_files_put_off(struct view *view, const struct sighting *sighting, bool thorough)
{
    hold_mutex(&mutex);
    struct large_file *file = S_ISREG(sighting->version.mode) ? find(sighting->path) : NULL;
    if (!file)
        return false;

    end_wait(file);
    if (thorough || sighting->version.size < LARGE_FILE_SIZE || file->reads < FREE_READS ||
        clock_ms() >= file->due ||
        (sighting->version.stamp && stats_agree(&file->saved, &sighting->info)))
        return false;

    file->held = content_open(view, sighting->path, &(struct stat){ 0 });
    file->waiting = file->held >= 0;
    return file->waiting;
}

void large_files_take_due(int64_t time, struct path_set *dirty)
{
    hold_mutex(&mutex);
    each_file (file) {
        if (file->waiting && !file->is_dirty_again && file->due <= time) {
            path_set_add(dirty, file->path, MARK_SANDBOX | MARK_UNSTAMPED);
            file->is_dirty_again = true;
        }
    }
}

int64_t large_files_next_due(void)
{
    int64_t due = NO_DEADLINE;
    hold_mutex(&mutex);
    each_file (file)
        due = file->waiting && !file->is_dirty_again ? MIN(due, file->due) : due;
    return due;
}

int large_files_take_deleted(char **path)
{
    owned_view struct view view = view_of_workspace();
    hold_mutex(&mutex);
    each_file (file) {
        struct sighting sighting;
        if (!file->waiting || view_look(&view, file->path, &sighting, &(struct error){ 0 }) < 0 ||
            sighting.left_out || S_ISREG(sighting.version.mode))
            continue;
        *path = xstrdup(file->path);
        file->waiting = false;
        return take_fd(&file->held);
    }
    return -1;
}
