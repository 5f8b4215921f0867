#include "core/history/space.h"

#include <sys/param.h>

#include "lib/io.h"
#include "lib/log.h"
#include "lib/text.h"
#include "proto/node.h"
#include "proto/space.h"
#include "store/history/retention.h"
#include "store/history/store.h"
#include "store/tables/sandboxes.h"

#define SPARE_FILE WORKER_DIR "/spare-history"
#define SHARES_PER_RESERVE 16
/* A history that could not shrink may only have been busy. */
#define RETRY_SECONDS 60

/* By sandbox id, the size at which a history had nothing to drop. */
static json_t *floors;
static int64_t floors_expire;

/* By sandbox id, the bytes that each history might give back. */
static json_t *measure_all(uint64_t *total)
{
    json_t *sizes = json_object();
    json_auto_t *stores = history_stores(NULL);
    const char *store;
    json_t *unused;
    json_object_foreach (stores, store, unused) {
        const struct store_name id = store_name_sandbox(store);
        json_set_integer(sizes, id.text,
                         json_get_integer(sizes, id.text) + (int64_t)history_size(store));
    }

    const char *id;
    json_t *held;
    json_object_foreach (sizes, id, held) {
        int64_t size = MAX(json_integer_value(held) - json_get_integer(floors, id), 0);
        json_integer_set(held, size);
        *total += (uint64_t)size;
    }
    return sizes;
}

static void add_up(const json_t *rows, const json_t *sizes, uint64_t share,
                   struct history_space *space)
{
    json_auto_t *by_user = json_object();
    size_t index;
    json_t *row, *held;
    json_array_foreach (rows, index, row) {
        const char *user = json_get_text(row, "user_id");
        json_set_integer(by_user, user,
                         json_get_integer(by_user, user) +
                             json_get_integer(sizes, json_get_text(row, "id")));
    }

    const char *user, *heaviest = NULL;
    json_object_foreach (by_user, user, held) {
        uint64_t spare = MAX((uint64_t)json_integer_value(held), share) - share;
        space->spare += spare;
        if (spare > space->most_spare) {
            space->most_spare = spare;
            heaviest = user;
        }
    }

    json_array_foreach (rows, index, row) {
        const char *id = json_get_text(row, "id");
        if (heaviest && text_equal(json_get_text(row, "user_id"), heaviest) &&
            json_get_integer(sizes, id) > json_get_integer(sizes, space->sandbox)) {
            snprintf(space->sandbox, sizeof(space->sandbox), "%s", id);
            snprintf(space->tenant, sizeof(space->tenant), "%s", json_get_text(row, "tenant_id"));
        }
    }
}

int history_space_count(struct history_space *space, struct error *err)
{
    if (clock_ms() >= floors_expire)
        json_object_clear(floors);

    *space = (struct history_space){ 0 };
    uint64_t total = 0, share = space_reserve() / SHARES_PER_RESERVE;
    json_auto_t *sizes = measure_all(&total);
    json_auto_t *rows = NULL;
    if (total > share && sandboxes_of_node(node_name(), &rows, err) < 0)
        return error_result(err);
    add_up(rows, sizes, share, space);

    if (space->spare == history_space_spare())
        return 0;
    owned_mem char *text = xformat("%llu", (unsigned long long)space->spare);
    return file_publish(SPARE_FILE, text, 0600, err);
}

uint64_t history_space_reclaim(const struct history_space *space, uint64_t bytes)
{
    struct error err;
    int64_t freed = history_give_way(space->sandbox, MIN(bytes, space->most_spare), &err);
    if (freed > 0)
        return (uint64_t)freed;
    if (freed < 0)
        log_warn("cannot shrink the history of %s: %s", space->sandbox, err.text);

    floors = floors ?: json_object();
    if (json_object_size(floors) == 0)
        floors_expire = deadline_in(RETRY_SECONDS);
    json_set_integer(floors, space->sandbox, (int64_t)history_total_size(space->sandbox));
    return 0;
}

uint64_t history_space_spare(void)
{
    return file_number(AT_FDCWD, SPARE_FILE, "");
}
