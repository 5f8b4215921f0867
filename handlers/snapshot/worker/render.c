#include <ctype.h>

#include "core/rendering.h"
#include "handlers/history/worker/checkpoint.h"
#include "handlers/history/worker/render.h"
#include "lib/text.h"

renderer render_snapshots, render_restore;

/* On one line, so that no name or command can pose as another row. */
static void add_inline(struct buffer *into, const char *text)
{
    for (; text && *text; text++)
        buffer_add(into, iscntrl((unsigned char)*text) ? " " : text, 1);
}

static void add_start(struct buffer *into, const char *text)
{
    owned_mem char *start = xstrndup(text, utf8_whole_prefix(text, strnlen(text, 100)));
    add_inline(into, start);
}

static void render_snapshot(const json_t *snapshot, struct buffer *into)
{
    const char *id = json_get_text(snapshot, "id"), *name = json_get_text(snapshot, "name");
    buffer_printf(into, "%s %.19sZ %s", id, json_get_text(snapshot, "createdAt"),
                  json_get_text(snapshot, "kind"));
    if (json_get_text(snapshot, "sandbox"))
        buffer_printf(into, " of %s", json_get_text(snapshot, "sandbox"));
    if (!text_equal(name, id)) {
        buffer_add_text(into, " \"");
        add_inline(into, name);
        buffer_add_text(into, "\"");
    }
    if (json_get_text(snapshot, "operation")) {
        buffer_printf(into, " after %s ", json_get_text(snapshot, "operation"));
        add_start(into, json_get_text(snapshot, "detail") ?: "");
    }
    buffer_end_line(into);
}

static void render_entry(const json_t *entry, struct buffer *into)
{
    const char *detail = json_get_text(entry, "detail");
    buffer_printf(
        into, "%s %.19sZ %s%s", json_get_text(entry, "id"), json_get_text(entry, "createdAt"),
        json_get_text(entry, "operation") ?: json_get_text(entry, "source"), detail ? " " : "");
    add_start(into, detail ?: "");
    if (json_object_get(entry, "merged"))
        buffer_printf(into, " (%jd merged)", (intmax_t)json_get_integer(entry, "merged"));
    if (json_object_get(entry, "folded"))
        buffer_printf(into, " (and %jd like it)", (intmax_t)json_get_integer(entry, "folded"));

    double more = json_get_number(entry, "added") + json_get_number(entry, "modified") +
                  json_get_number(entry, "deleted");
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(entry, "paths"), index, change) {
        buffer_printf(into, "%s%c ", index ? ", " : "\n  ",
                      toupper(*json_get_text(change, "change")));
        add_start(into, json_get_text(change, "path"));
        buffer_add_text(into, json_object_get(change, "notSaved") ? " (not saved)" : "");
        more--;
    }
    if (more > 0)
        buffer_printf(into, " and %.0f more", more);
    buffer_end_line(into);
}

static void render_history(const json_t *result, struct rendering *into)
{
    size_t index;
    json_t *entry;
    json_array_foreach (json_object_get(result, "history"), index, entry)
        render_entry(entry, &into->text);
    if (json_get_flag(result, "truncated"))
        rendering_add_note(into, "for older ones, pass the last id as `before`");
    if (into->text.size == 0)
        rendering_add_note(into, "no history yet");
}

void render_snapshots(const json_t *result, struct rendering *into)
{
    if (json_object_get(result, "history")) {
        render_history(result, into);
        return;
    }
    if (json_get_flag(result, "truncated"))
        rendering_add_note(into, "older ones are left out; raise `limit`");

    size_t index;
    json_t *snapshot;
    json_array_foreach (json_object_get(result, "snapshots"), index, snapshot)
        render_snapshot(snapshot, &into->text);
    if (into->text.size == 0)
        rendering_add_note(into, "no snapshots");
}

void render_restore(const json_t *result, struct rendering *into)
{
    const char *previous = json_get_text(result, "previousSnapshot");
    into->as_json = previous && !is_checkpoint_id(previous);
    if (into->as_json)
        return;
    render_rewrite(result, into);
    if (previous)
        rendering_add_note(into, "to go back, restore %s", previous);
}
