#include "root/jailed/snapshot/diff.h"

#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/snapshot_jobs.h"
#include "root/jailed/layer/delta.h"
#include "root/jailed/layer/file_compare.h"
#include "root/jailed/snapshot/patch.h"

#define WORKSPACE "/workspace"
#define DIFF_ROW_LIMIT 5000
/* What a row takes beside its path. */
#define ROW_SIZE 16
/* A sandbox is frozen meanwhile. */
#define PATCH_SECONDS 20
#define DIFF_SECONDS 60
#define ENOUGH 1

struct diff {
    struct delta delta;
    struct comparison comparison;
    const char *scope, *excluded, *left_out;

    json_t *changes; /* NULL when any one will do */
    size_t room;
    struct buffer patch;
    bool wants_patch, patch_cut;
    int64_t patch_deadline, deadline;
};

static void diff_free(struct diff *diff)
{
    delta_free(&diff->delta);
    comparison_free(&diff->comparison);
    buffer_free(&diff->patch);
}

/* A patch takes its room from the list of paths, but never all of it. */
static int add_patch(struct diff *diff, const struct dentry *before, const struct dentry *after,
                     struct error *err)
{
    if (!diff->wants_patch || !(patch_can_show(before) || patch_can_show(after)))
        return 0;

    owned_buffer struct buffer patch = { 0 };
    bool late = clock_ms() > diff->patch_deadline;
    if (!late && patch_add(&patch, diff->delta.path.data, before, after, err) < 0)
        return error_result(err);

    if (late || patch.size > diff->room - diff->room / 8) {
        diff->patch_cut = true;
    } else {
        buffer_add(&diff->patch, buffer_text(&patch), patch.size);
        diff->room -= patch.size;
    }
    return 0;
}

static int add_change(struct diff *diff, const struct dentry *before, const struct dentry *after)
{
    const struct buffer *path = &diff->delta.path;
    if (!diff->changes || json_array_size(diff->changes) == DIFF_ROW_LIMIT ||
        path->size + ROW_SIZE > diff->room)
        return ENOUGH;
    diff->room -= path->size + ROW_SIZE;

    json_t *row = json_object();
    json_set_text(row, "path", path->size ? path->data : "/");
    json_set_text(row, "kind",
                  !dentry_exists(before) ? "added"
                  : dentry_exists(after) ? "modified"
                                         : "deleted");
    if (S_ISDIR((dentry_exists(after) ? after : before)->info.st_mode))
        json_set_flag(row, "isDir", true);
    json_array_append_new(diff->changes, row);
    return 0;
}

/* A path that has changed its kind goes before what is beneath it, and comes back after. */
static int take_change(struct diff *diff, const struct dentry *before, const struct dentry *after,
                       struct error *err)
{
    static const struct dentry nothing;
    bool same_kind = (before->info.st_mode & S_IFMT) == (after->info.st_mode & S_IFMT);

    int status = add_change(diff, before, after);
    if (status == 0)
        status = add_patch(diff, before, same_kind ? after : &nothing, err);
    if (status == 0)
        status = delta_descend(&diff->delta, before, after, err);
    return status == 0 && !same_kind ? add_patch(diff, &nothing, after, err) : status;
}

static bool is_left_out(const struct diff *diff, const char *path)
{
    size_t size = strlen(path);
    for (const char *line = diff->left_out, *end; (end = strchr(line, '\n')); line = end + 1) {
        if ((size_t)(end - line) == size && memcmp(line, path, size) == 0)
            return true;
    }
    return false;
}

static int compare(struct delta *delta, const struct dentry *before, const struct dentry *after,
                   struct error *err)
{
    struct diff *diff = delta->context;
    const char *path = buffer_text(&delta->path);
    bool wanted = pathname_within(path, diff->scope);
    if (text_equal(path, diff->excluded) || is_left_out(diff, path) ||
        (!wanted && !pathname_within(diff->scope, path)))
        return 0;

    if (clock_ms() > diff->deadline)
        return ENOUGH;

    int differs = wanted ? comparison_differs(&diff->comparison, path, before, after, err) : 0;
    if (differs < 0)
        return differs;
    return differs ? take_change(diff, before, after, err)
                   : delta_descend(delta, before, after, err);
}

static int prepare(struct diff *diff, const struct jail *jail, struct error *err)
{
    const struct diff_job *job = jail->data;
    diff->deadline = deadline_in(DIFF_SECONDS);
    diff->delta = (struct delta){ .visit = compare, .context = diff };
    diff->left_out = job->request.left_out;
    diff->comparison.keeps_inodes = job->keeps_inodes;
    inode_index_load(&diff->comparison.index, STDIN_FILENO);
    return delta_open(&diff->delta, jail, err);
}

static int walk(struct diff *diff, const char *scope, const char *excluded, struct error *err)
{
    diff->scope = scope;
    diff->excluded = excluded;
    return compare(&diff->delta, &diff->delta.before, &diff->delta.after, err);
}

int diff_find_any(const struct jail *jail, struct error *err)
{
    struct diff_job *job = jail->data;
    owned_by(diff_free) struct diff diff = { 0 };
    return job->differs = prepare(&diff, jail, err) ?: walk(&diff, "", NULL, err);
}

int diff_describe(const struct jail *jail, struct error *err)
{
    const struct diff_job *job = jail->data;
    const struct snapshot_request *request = &job->request;
    json_auto_t *result = json_object();
    json_object_set_new(result, "changes", json_array());
    owned_by(diff_free) struct diff diff = {
        .changes = json_object_get(result, "changes"),
        .room = request->room,
        .wants_patch = request->patch,
        .patch_deadline = deadline_in(PATCH_SECONDS),
    };
    if (prepare(&diff, jail, err) < 0)
        return error_result(err);

    /* The workspace goes first, so that an installed package cannot crowd it out. */
    int status = request->scope[0]
                     ? walk(&diff, request->scope, NULL, err)
                     : walk(&diff, WORKSPACE, NULL, err) ?: walk(&diff, "", WORKSPACE, err);
    if (status < 0)
        return status;

    json_set_flag(result, "truncated", status == ENOUGH || diff.patch_cut);
    if (request->patch)
        json_object_set_new(result, "patch", json_lossy(buffer_text(&diff.patch), diff.patch.size));

    owned_buffer struct buffer text = { 0 };
    json_add(&text, result);
    return write_all(STDOUT_FILENO, text.data, text.size) < 0 ? error_errno(err, "answer") : 0;
}
