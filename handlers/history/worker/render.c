#include "handlers/history/worker/render.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/text.h"

#define BINARY_MARK "\nGIT binary patch\n"

/* On one line, so that no name can pose as another row. */
static void add_path(struct buffer *into, const json_t *row)
{
    for (const char *at = json_get_text(row, "path") ?: ""; *at; at++)
        buffer_add(into, iscntrl((unsigned char)*at) ? " " : at, 1);
}

static void add_reasons(struct buffer *into, const char *label, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        buffer_printf(into, "%s ", label);
        add_path(into, row);
        buffer_printf(into, ": %s\n", json_get_text(row, "reason"));
    }
}

/* A model has no use for the bytes of a binary file. */
static void add_patch(struct buffer *into, const char *patch)
{
    for (const char *mark; (mark = strstr(patch, BINARY_MARK));) {
        buffer_add(into, patch, (size_t)(mark - patch));
        buffer_add_text(into, "\nBinary files differ\n");
        const char *next = strstr(mark, "\ndiff --git ");
        patch = next ? next + 1 : "";
    }
    buffer_add_text(into, patch);
}

void render_changes(const json_t *result, struct rendering *into)
{
    size_t index;
    json_t *change, *changes = json_object_get(result, "changes");
    json_array_foreach (changes, index, change) {
        buffer_printf(&into->text, "%s ", json_get_text(change, "kind"));
        add_path(&into->text, change);
        buffer_add_text(&into->text, json_get_flag(change, "isDir") ? "/" : "");
        if (json_get_integer(change, "count") > 0)
            buffer_printf(&into->text, " (changes in it: %" PRId64 ")",
                          json_get_integer(change, "count"));
        buffer_add_text(&into->text, "\n");
    }
    if (json_array_size(changes) == 0)
        rendering_add_note(into, "no changes");

    add_reasons(&into->text, "conflict in", json_object_get(result, "conflicts"));
    add_reasons(&into->text, "skipped", json_object_get(result, "notRestored"));
    if (json_string_length(json_object_get(result, "patch")) > 0) {
        buffer_add_text(&into->text, "\n");
        add_patch(&into->text, json_string_value(json_object_get(result, "patch")));
    }
}

void render_rewrite(const json_t *result, struct rendering *into)
{
    if (json_get_text(result, "undone"))
        rendering_add_note(into, "undo of %s", json_get_text(result, "undone"));
    render_changes(result, into);
    if (json_get_flag(result, "truncated"))
        rendering_add_note(into, "more paths are not listed");
    if (json_get_text(result, "earlier"))
        rendering_add_note(into,
                           "a plain undo after an undo takes it back; to go further back, undo %s",
                           json_get_text(result, "earlier"));
}
