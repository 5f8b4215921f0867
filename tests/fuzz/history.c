/* What a guest sends in saves, from its frames to the store. "SAVE" begins each but the first. */
#include "core/history/pull.h"
#include "lib/clock.h"
#include "store/history/retention.h"
#include "store/history/store.h"
#include "tests/fuzz/fuzz.h"

#define SANDBOX "sb_0000000000000001"
#define LIMIT (16 * MIB)

static char folder[] = "/dev/shm/hutch-fuzz-XXXXXX";

static void remove_folder(void)
{
    rmdir(folder);
}

static void save(const char *bytes, size_t size)
{
    int pair[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    assert(write(pair[1], bytes, size) == (ssize_t)size);
    shutdown(pair[1], SHUT_WR);

    struct error err;
    struct history_writer writer = { .limit = LIMIT };
    json_auto_t *arguments = json_object();
    const struct pull pull = { SANDBOX,       &writer,      arguments,
                               .silence = 10, .hangup = -1, .deadline = NO_DEADLINE };
    assert(!history_exists(SANDBOX) || history_writer_open(&writer, SANDBOX, &err) == 0);
    history_pull(pair[0], &pull, &err);
    assert(!writer.history || store_check(writer.history, &err) == 0);
    history_writer_close(&writer);
    close(pair[0]);
    close(pair[1]);
}

static void assert_readable(struct history *history, const struct saved_version *version)
{
    owned_buffer struct buffer content = { 0 };
    assert(version->state != CONTENT_DROPPED);
    if (saved_version_has_hash(version))
        assert(history_load(history, version, &content, &(struct error){ 0 }) == 0);
}

static int check_change(const struct history_change *change, void *history, struct error *err)
{
    struct saved_version current;
    assert(*change->path && *change->path != '/' && !strstr(change->path, "/../"));
    assert(history_current(history, change->path, &current, err) >= 0);
    assert(current.mode == change->after.mode);
    assert_readable(history, &change->before);
    assert_readable(history, &change->after);
    return 0;
}

static void fuzz(const char *text, size_t size)
{
    if (strstr(folder, "XXXXXX")) {
        assert(mkdtemp(folder));
        store_use_folder(folder);
        atexit(remove_folder);
    }

    const char *end = text + size;
    for (const char *next; (next = memmem(text, (size_t)(end - text), "SAVE", 4)); text = next + 4)
        save(text, (size_t)(next - text));
    save(text, (size_t)(end - text));

    struct error err;
    struct history *history = NULL;
    if (history_open(SANDBOX, &history, &err) == 0) {
        store_run(history, "UPDATE state SET kept_time = 0", "");
        assert(retention_run(history, LIMIT, &err) == 0);
        assert(history_changes(history, 0, HISTORY_END, NULL, check_change, history, &err) == 0);
    }
    history_close(&history);
    history_remove(SANDBOX);
}
