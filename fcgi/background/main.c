/*
 * The background worker: all that is done off the calls' path. It takes the entries of
 * proto/audit.h from their pipe, and makes of them the audit trail, the metrics and spans. It also
 * deletes what has expired.
 *
 * A worker that sends a byte to its socket gets the metrics, once all before has been stored.
 */
#include <malloc.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "core/cluster/modes.h"
#include "fcgi/background/audit_pruning.h"
#include "fcgi/background/audit_table.h"
#include "fcgi/background/cleanup.h"
#include "fcgi/background/counters.h"
#include "fcgi/background/spans.h"
#include "lib/io.h"
#include "lib/log.h"
#include "lib/seccomp.h"
#include "proto/errors.h"
#include "proto/settings.h"
#include "proto/supervisor.h"
#include "store/sql/sql.h"

/* Entries wait in the pipe this long, so that one commit serves many. */
#define BATCH_MS 200
#define FLOOD_BATCH_MS 20
#define PEER_SECONDS 2
/* So many rows wait for a database that is away or full. */
#define BACKLOG_LIMIT 20000

static json_t *backlog;

/* Root knows no names. A sandbox's policy file has them, even while the database is away. */
static void name_owner(json_t *entry)
{
    static const char *const names[] = { "tenant", "userId", "user" };
    const char *sandbox = json_get_text(entry, "sandbox");
    if (!json_get_flag(entry, "intervention") || !sandbox || !sandbox_id_valid(sandbox))
        return;

    owned_mem char *path = xformat(POLICY_DIR "/%s", sandbox);
    json_auto_t *permissions = json_load_file(path, 0, NULL);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        json_object_set(entry, names[i], json_object_get(permissions, names[i]));
}

/* Returns whether the pipe was filling fast. */
static bool read_entries(void)
{
    /* One read empties a pipe, and each write to it was a whole line. */
    size_t capacity = (size_t)fcntl(AUDIT_FD, F_GETPIPE_SZ);
    owned_mem char *lines = xrealloc(NULL, capacity + 1);
    ssize_t size = read(AUDIT_FD, lines, capacity);
    if (size <= 0)
        return false;
    lines[size] = '\0';

    json_auto_t *entries = audit_table_parse(lines);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        name_owner(json_array_get(entries, i));
        counters_take(json_array_get(entries, i));
        spans_take(json_array_get(entries, i));
    }
    audit_table_add_rows(backlog, entries);
    return (size_t)size > capacity / 8;
}

static void lose_rows(size_t room, const char *cause)
{
    size_t lost = audit_shed(backlog, room);
    if (lost > 0)
        log_error("%zu audit entries are lost: %s", lost, cause);
    counters_lose(lost);
}

static bool will_pass(const struct error *err)
{
    return err->code == ERROR_UNAVAILABLE || err->code == EBUSY || err->code == ENOSPC;
}

/*
 * What cannot be stored just now is kept for the next time, as far as there is `room`.
 * Returns whether the next batch should not wait: a full pipe holds up everybody's calls.
 */
static bool take_batch(size_t room)
{
    bool is_flood = read_entries();
    struct error err;
    if (json_array_size(backlog) == 0 || audit_table_store(backlog, &err) == 0)
        json_array_clear(backlog);
    else
        lose_rows(will_pass(&err) ? room : 0, err.text);
    return is_flood;
}

static void answer(void)
{
    owned_fd int peer = accept4(LISTEN_FD, NULL, NULL, SOCK_CLOEXEC);
    char request;
    if (peer < 0 || !wait_for(peer, POLLIN, deadline_in(PEER_SECONDS)) ||
        read(peer, &request, 1) != 1)
        return; /* /readyz sends nothing */

    take_batch(BACKLOG_LIMIT);
    owned_buffer struct buffer text = { 0 };
    counters_print(&text);
    setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = PEER_SECONDS },
               sizeof(struct timeval));
    write_all(peer, text.data, text.size);
}

static void serve(int signals)
{
    struct pollfd watched[] = {
        { .fd = signals, .events = POLLIN },
        { .fd = LISTEN_FD, .events = POLLIN },
        { .fd = AUDIT_FD, .events = POLLIN },
    };

    for (int64_t due = NO_DEADLINE; !watched[0].revents;) {
        watched[2].fd = due == NO_DEADLINE ? AUDIT_FD : -1;
        poll(watched, COUNT_OF(watched), deadline_timeout(due));
        if (watched[2].revents)
            due = clock_ms() + BATCH_MS;
        if (watched[1].revents)
            answer();
        if (clock_ms() >= due)
            due = take_batch(BACKLOG_LIMIT) ? clock_ms() + FLOOD_BATCH_MS : NO_DEADLINE;
        if (due == NO_DEADLINE && json_array_size(backlog) > 0)
            due = clock_ms() + BATCH_MS;
    }
    take_batch(0);
    spans_finish();
}

int main(void)
{
    settings_load("background");
    signal(SIGPIPE, SIG_IGN);
    umask(077);
    cluster_choose_mode();

    /* The threads that save histories come and go, and each arena would keep what they freed. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    int signals = signalfd(-1, &stop, SFD_CLOEXEC);

    const char *collector = settings.otlp.endpoint;
    struct error err;
    if (cgroups_recall(&settings.cgroups, &err) < 0 || sql_open(false, &err) < 0 ||
        syscalls_confine_service(collector ? NETWORK_TOO : UNIX_SOCKETS_ONLY, &err) < 0 ||
        (collector && spans_start(collector, &err) < 0) || cleanup_start(&err) < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }

    backlog = json_array();
    serve(signals);
    _exit(EXIT_SUCCESS); /* the other threads may be in the middle of a library */
}
