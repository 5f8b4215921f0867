#include "handlers/history/worker/timeline.h"

#include <sys/param.h>

#include "lib/text.h"

struct timeline timeline_begin(struct history *history, const char *undone)
{
    struct timeline timeline = { history, .below = HISTORY_END, .undone = json_object() };
    json_object_set_new(timeline.undone, undone, json_true());
    return timeline;
}

void timeline_end(struct timeline *timeline)
{
    history_entry_free(&timeline->entry);
    json_decref(timeline->undone);
}

/* If the restored checkpoint has been thinned away, the entries since count as in effect. */
static void pass_over_restored(struct timeline *timeline)
{
    const char *id = json_get_text(timeline->entry.details, "restored");
    owned_entry struct history_entry restored = { 0 };
    if (id && history_find(timeline->history, id, &restored, &(struct error){ 0 }) == 0)
        timeline->below = MIN(timeline->below, restored.number + 1);
}

int timeline_next(struct timeline *timeline, struct error *err)
{
    struct history_entry *entry = &timeline->entry;
    int more;
    while ((more = history_entry_before(timeline->history, timeline->below, entry, err)) > 0) {
        timeline->below = entry->number;
        if (json_object_get(timeline->undone, entry->id))
            continue;

        const char *undone = json_get_text(entry->details, "undone");
        if (!undone)
            break;
        json_object_set_new(timeline->undone, undone, json_true());
    }
    if (more > 0)
        pass_over_restored(timeline);
    return more;
}

static bool is_of_background(const struct history_entry *entry)
{
    return entry->source == SOURCE_JOB || entry->source == SOURCE_SANDBOX;
}

static bool names_only_logs(const struct history_entry *entry)
{
    size_t index, logs = 0;
    json_t *change;
    json_array_foreach (entry->first_paths, index, change)
        logs += text_ends_with(json_get_text(change, "path") ?: "", ".log");
    return (int64_t)logs == entry->modified;
}

bool entry_is_growing_log(const struct history_entry *entry)
{
    /* In a terminal, a person also appends to files by hand. */
    return entry->only_appends && (is_of_background(entry) ||
                                   (entry->source == SOURCE_TERMINAL && names_only_logs(entry)));
}

bool entry_is_undone_by_default(const struct history_entry *entry, const json_t *scope)
{
    /* Such as a person's edits while the server was down. Only `paths` can undo any of them. */
    if (!scope && entry->only_by_host && is_of_background(entry))
        return false;
    return entry->added + entry->modified + entry->deleted > 0 && entry->source != SOURCE_HOST &&
           !entry_is_growing_log(entry);
}

int timeline_find_last(struct history *history, const json_t *scope, struct history_entry *entry,
                       struct error *err)
{
    for (int64_t below = HISTORY_END;; below = entry->number) {
        int found = scope ? history_entry_touching(history, below, scope, entry, err)
                          : history_entry_before(history, below, entry, err);
        if (found <= 0 || entry_is_undone_by_default(entry, scope))
            return found;
    }
}
