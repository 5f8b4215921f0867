/* Each sandbox has a thread while it is due, so that none waits for another's guest. */
#include "fcgi/background/history_saves.h"

#include <sys/inotify.h>

#include "core/history/save.h"
#include "lib/io.h"
#include "lib/log.h"
#include "lib/thread.h"
#include "proto/layout.h"
#include "proto/supervisor.h"

/* A guest can ask as often as it likes. */
#define PAUSE_MS 250
#define PAUSE_AFTER_FAILURE_MS 5000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static json_t *with_threads; /* a set of sandboxes' ids */
static int watch;

/* Without a mark, the sandbox's thread ends. */
static bool take_mark(const char *id)
{
    owned_mem char *mark = xformat(HISTORY_DUE_DIR "/%s", id);
    hold_mutex(&mutex);
    if (unlink(mark) == 0)
        return true;
    json_object_del(with_threads, id);
    return false;
}

static void *save_while_due(void *argument)
{
    owned_mem char *id = argument;
    while (take_mark(id)) {
        owned_sandbox struct sandbox sandbox = { 0 };
        struct error err;
        int status = sandboxes_find_by_id(id, &sandbox, &err) ?: history_maintain(&sandbox, &err);
        bool has_failed = status < 0 && status != -ENOENT && status != -ECONNRESET;
        if (has_failed)
            log_warn("cannot save the history of %s: %s", id, err.text);
        sleep_ms(has_failed ? PAUSE_AFTER_FAILURE_MS : PAUSE_MS);
    }
    return NULL;
}

static int start_thread(const char *id, struct error *err)
{
    hold_mutex(&mutex);
    if (!sandbox_id_valid(id) || json_object_get(with_threads, id))
        return 0;
    owned_mem char *own = xstrdup(id);
    if (thread_start(save_while_due, own, err) < 0)
        return error_result(err);
    own = NULL;
    return json_object_set_new(with_threads, id, json_true());
}

static int start_threads(struct error *err)
{
    owned_dir DIR *marks = dir_open(AT_FDCWD, HISTORY_DUE_DIR);
    if (!marks)
        return error_errno(err, "list " HISTORY_DUE_DIR);
    for (struct dirent *mark; (mark = dir_next(marks));) {
        if (start_thread(mark->d_name, err) < 0)
            return error_result(err);
    }
    return 0;
}

static void *follow_marks(void *unused)
{
    (void)unused;
    for (struct error err;;) {
        _Alignas(struct inotify_event) char events[4 * KIB];
        if (start_threads(&err) < 0 || read(watch, events, sizeof(events)) < 0)
            sleep_ms(PAUSE_MS);
    }
    return NULL;
}

int history_saves_start(struct error *err)
{
    watch = inotify_init1(IN_CLOEXEC);
    if (watch < 0 || inotify_add_watch(watch, HISTORY_DUE_DIR, IN_CREATE) < 0)
        return error_errno(err, "watch for histories to save");
    with_threads = json_object();
    return thread_start(follow_marks, NULL, err);
}
