#include "proto/diff_rows.h"

#include <sys/stat.h>

#include "lib/text.h"
#include "proto/history.h"

#define ROW_LIMIT 5000
/* What a row takes beside its path. */
#define ROW_SIZE 16

const struct field diff_row_fields[] = {
    { .name = "path", .required = true },
    { .name = "kind", .required = true, .choices = CHOICES("added", "modified", "deleted") },
    { .name = "isDir", .type = FIELD_FLAG },
    { .name = "count", .type = FIELD_INTEGER, .help = "Of the changes in a folded folder." },
    { 0 },
};

const struct field path_reason_fields[] = {
    { .name = "path", .required = true },
    { .name = "reason", .required = true },
    { 0 },
};

size_t diff_folded_length(const char *path, size_t named, bool is_folder)
{
    for (const char *start = path + named; *(start += strspn(start, "/"));) {
        const char *end = strchrnul(start, '/');
        owned_mem char *name = xstrndup(start, (size_t)(end - start));
        if ((*end || is_folder) && (text_equal(name, ".git") || history_is_generated_name(name)))
            return (size_t)(end - path);
        start = end;
    }
    return 0;
}

void diff_rows_free(struct diff_rows *rows)
{
    json_decref(rows->source);
    json_decref(rows->folded);
}

static json_t *new_row(struct diff_rows *rows, const char *path, size_t length, unsigned before,
                       unsigned after)
{
    if (json_array_size(rows->source) + json_object_size(rows->folded) == ROW_LIMIT ||
        length + ROW_SIZE > rows->room) {
        rows->truncated = true;
        return NULL;
    }
    rows->room -= length + ROW_SIZE;

    json_t *row = json_pack("{so ss}", "path", json_lossy(path, length), "kind",
                            !before ? "added"
                            : after ? "modified"
                                    : "deleted");
    if (S_ISDIR(after ?: before))
        json_set_flag(row, "isDir", true);
    return row;
}

bool diff_rows_add(struct diff_rows *rows, const char *path, size_t named, unsigned before,
                   unsigned after)
{
    if (!rows->source) {
        rows->source = json_array();
        rows->folded = json_object();
    }

    size_t length = diff_folded_length(path, named, S_ISDIR(after ?: before));
    if (length == 0)
        return !json_array_append_new(rows->source,
                                      new_row(rows, path, strlen(path), before, after));

    bool within = path[length] != '\0';
    json_t *row = json_object_getn(rows->folded, path, length);
    if (!row) {
        row = new_row(rows, path, length, within ? S_IFDIR : before, within ? S_IFDIR : after);
        if (json_object_setn_new_nocheck(rows->folded, path, length, row) < 0)
            return false;
    }
    json_set_integer(row, "count", json_get_integer(row, "count") + within);
    return true;
}

void diff_rows_finish(const struct diff_rows *rows, json_t *result)
{
    if (!json_object_get(result, "changes"))
        json_object_set_new(result, "changes", json_array());

    json_t *changes = json_object_get(result, "changes"), *row;
    const char *path;
    json_array_extend(changes, rows->source);
    json_object_foreach (rows->folded, path, row)
        json_array_append(changes, row);
    json_set_flag(result, "truncated", rows->truncated || json_get_flag(result, "truncated"));
}
