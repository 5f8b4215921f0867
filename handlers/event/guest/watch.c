/* Files and ports are watched only while someone follows events, so an idle guest never wakes. */
#include <sys/param.h>

#include "handlers/event/fields.h"
#include "handlers/event/guest/tree.h"
#include "handlers/shell/guest/table.h"
#include "sandbox/guest/events.h"

#define PORTS_PERIOD_MS 500
#define BATCH_MS 50
#define PORT_COUNT 65536

guest_handler guest_events, guest_watch;

struct ports {
    uint8_t listening[PORT_COUNT / 8];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    int64_t until; /* 0 while the thread is not running */
    struct tree tree;
    struct ports ports;
} watcher;

static void add_listeners(const char *table, struct ports *into)
{
    owned_file FILE *file = fopen(table, "re");

    /* After the heading, listeners (state 0A) come before all other sockets. */
    char line[256], port[5], state[3];
    while (file && fgets(line, sizeof(line), file)) {
        if (sscanf(line, " %*[0-9]: %*[0-9A-F]:%4s %*s %2s", port, state) != 2)
            continue;
        if (!text_equal(state, "0A"))
            break;
        setbit(into->listening, strtoul(port, NULL, 16));
    }
}

static void list_ports(struct ports *into)
{
    *into = (struct ports){ 0 };
    add_listeners("/proc/net/tcp", into);
    add_listeners("/proc/net/tcp6", into);
}

static void publish_port_changes(struct ports *known)
{
    struct ports now;
    list_ports(&now);

    for (int port = 0; port < PORT_COUNT; port++) {
        if (isset(now.listening, port) == isset(known->listening, port))
            continue;
        const char *kind = isset(now.listening, port) ? "listening" : "closed";
        events_publish(json_pack("{ss ss si}", "type", "port", "kind", kind, "port", port));
    }
    *known = now;
}

static bool look(int64_t *ports_due)
{
    hold_mutex(&mutex);
    tree_publish_changes(&watcher.tree);
    if (clock_ms() >= *ports_due) {
        publish_port_changes(&watcher.ports);
        *ports_due = clock_ms() + PORTS_PERIOD_MS;
    }
    if (clock_ms() < watcher.until)
        return true;

    tree_close(&watcher.tree);
    watcher.until = 0;
    return false;
}

static void *keep_watch(void *unused)
{
    for (int64_t ports_due = 0; look(&ports_due);) {
        if (wait_for(watcher.tree.inotify, POLLIN, ports_due))
            sleep_ms(BATCH_MS);
    }
    return unused;
}

int guest_watch(struct task *task, json_t *result, struct error *err)
{
    (void)task;
    hold_mutex(&mutex);

    if (watcher.until == 0) {
        if (thread_start(keep_watch, NULL, err) < 0)
            return error_result(err);
        tree_open(&watcher.tree);
        list_ports(&watcher.ports);
    }
    watcher.until = deadline_in(WATCH_LEASE_SECONDS);
    if (watcher.tree.partial)
        json_add_message(result, "%s", tree_too_large);
    return 0;
}

int guest_events(struct task *task, json_t *result, struct error *err)
{
    (void)result;
    /* A relay calls again after any failure of its own, and may have missed some. */
    table_announce_all();
    return events_serve(task, err);
}
