#include "handlers/history/worker/list.h"

#include <sys/param.h>

#include "core/auth/sandbox_access.h"
#include "core/history/save.h"
#include "core/history/stores.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/target.h"
#include "handlers/history/worker/scope.h"
#include "handlers/history/worker/timeline.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "proto/history_fields.h"
#include "store/history/store.h"

#define PATHS_LIMIT 100
/* For a caller with a small budget, such as a model: about what an entry takes. */
#define ENTRY_BYTES 1000

static json_t *describe(const struct history_entry *entry)
{
    const struct timespec time = { entry->time / 1000000, entry->time % 1000000 * 1000 };
    json_t *shown = json_pack("{ss ss* ss ss}", "id", entry->id, "previous",
                              *entry->previous ? entry->previous : NULL, "createdAt",
                              timestamp_of(time).text, "source", entry_source_names[entry->source]);
    json_object_update_missing(shown, entry->details);
    json_object_del(shown, "mergedApplies");
    if (entry->merged > 1)
        json_set_integer(shown, "merged", entry->merged);
    json_set_integer(shown, "added", entry->added);
    json_set_integer(shown, "modified", entry->modified);
    json_set_integer(shown, "deleted", entry->deleted);
    json_object_set(shown, "paths", entry->first_paths);
    return shown;
}

/* Counts the entry in the row above it, if that shows the same log growing. */
static bool fold_into(json_t *above, const struct history_entry *entry)
{
    if (!entry_is_growing_log(entry) ||
        !json_equal(json_object_get(above, "paths"), entry->first_paths) ||
        !text_equal(json_get_text(above, "job") ?: "", json_get_text(entry->details, "job") ?: ""))
        return false;
    json_set_integer(above, "folded", json_get_integer(above, "folded") + 1);
    return true;
}

static int add_entries(const struct call *call, struct history *history, json_t *result,
                       struct error *err)
{
    const char *before = json_get_text(call->arguments, "before");
    json_auto_t *paths = NULL;
    json_t *entries = json_object_get(result, "entries");
    size_t limit = MIN((size_t)json_get_integer(call->arguments, "limit"),
                       MIN(HISTORY_PAGE_LIMIT, call->client->budget / ENTRY_BYTES));

    owned_entry struct history_entry entry = { .number = HISTORY_END };
    if (scope_parse(json_object_get(call->arguments, "paths"), &paths, err) < 0)
        return error_result(err);
    if (json_get_flag(call->arguments, "last")) {
        int found = timeline_find_last(history, paths, &entry, err);
        return found > 0 ? json_array_append_new(entries, describe(&entry)) : found;
    }
    if (before && history_find(history, before, &entry, err) < 0)
        return error_result(err);
    for (json_t *log = NULL;;) {
        int found = paths ? history_entry_touching(history, entry.number, paths, &entry, err)
                          : history_entry_before(history, entry.number, &entry, err);
        if (found <= 0)
            return found;
        if (log && fold_into(log, &entry))
            continue;
        if (json_array_size(entries) == limit)
            return json_object_set(result, "next",
                                   json_object_get(json_array_get(entries, limit - 1), "id"));

        json_t *row = describe(&entry);
        json_array_append_new(entries, row);
        log = json_get_flag(call->arguments, "fold") && entry_is_growing_log(&entry) ? row : NULL;
    }
}

int history_list(struct call *call, json_t *result, struct error *err)
{
    const struct sandbox *sandbox = &call->sandbox;
    if (json_array_size(json_object_get(call->arguments, "paths")) > PATHS_LIMIT)
        return error_set(err, EINVAL, "\"paths\" may have at most %d; name their folders",
                         PATHS_LIMIT);
    if (target_find_record(call, err) < 0 ||
        sandbox_check_access(sandbox, call->caller, TARGET_GUEST, true, err) < 0 ||
        lifecycle_refuse_elsewhere(sandbox, err) < 0)
        return error_result(err);

    /* The console asks every few seconds, and would cut a job's changes into pieces. */
    if (!call->client->quiet && history_save_lightly(sandbox, err) < 0)
        json_add_message(result, "The latest changes are not saved: %.400s.", err->text);
    if (!sandbox->settings.history)
        json_add_message(result, "History is off in this sandbox.");

    const struct store_name store = history_store_of(sandbox);
    json_object_set_new(result, "entries", json_array());
    json_set_flag(result, "enabled", sandbox->settings.history);
    json_set_integer(result, "size", (int64_t)history_size(store.text));

    owned_history struct history *history = NULL;
    if (history_open(store.text, &history, err) < 0)
        return err->code == ENOENT ? 0 : error_result(err);
    return add_entries(call, history, result, err);
}
