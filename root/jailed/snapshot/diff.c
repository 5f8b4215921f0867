#include "root/jailed/snapshot/diff.h"

#include <sys/param.h>

#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/diff_rows.h"
#include "proto/guest.h"
#include "proto/snapshot_jobs.h"
#include "root/jailed/layer/delta.h"
#include "root/jailed/layer/file_compare.h"
#include "root/jailed/snapshot/patch.h"

/* A sandbox is frozen meanwhile. */
#define PATCH_SECONDS 20
#define DIFF_SECONDS 60
#define ENOUGH 1

struct diff {
    const struct snapshot_request *request;
    struct delta delta;
    struct comparison comparison;
    bool in_workspace; /* which part of the files is being walked */

    struct diff_rows rows;
    struct buffer patch;
    int64_t patch_deadline, deadline;
};

static void diff_free(struct diff *diff)
{
    delta_free(&diff->delta);
    comparison_free(&diff->comparison);
    diff_rows_free(&diff->rows);
    buffer_free(&diff->patch);
}

/* A patch takes its room from the list of paths, but never all of it. */
static int add_patch(struct diff *diff, size_t named, const struct dentry *before,
                     const struct dentry *after, struct error *err)
{
    const enum patch_form form = diff->request->patch;
    const char *path = diff->delta.path.data;
    if (!form || !(patch_can_show(before) || patch_can_show(after)) ||
        diff_folded_length(path, named, false) > 0 ||
        (form == PATCH_OF_WORKSPACE && !text_after(path, WORKSPACE "/")))
        return 0;

    owned_buffer struct buffer patch = { 0 };
    bool late = clock_ms() > diff->patch_deadline;
    int left_out = late ? 0 : patch_add(&patch, form, path, before, after, err);
    if (left_out < 0)
        return left_out;

    size_t *room = &diff->rows.room;
    bool fits = !late && patch.size <= *room - *room / 8;
    diff->rows.truncated |= !fits || (left_out && form == PATCH_OF_WORKSPACE);
    if (fits) {
        buffer_add(&diff->patch, buffer_text(&patch), patch.size);
        *room -= patch.size;
    }
    return 0;
}

/* A path that has changed its kind goes before what is beneath it, and comes back after. */
static int take_change(struct diff *diff, size_t named, const struct dentry *before,
                       const struct dentry *after, struct error *err)
{
    static const struct dentry nothing;
    const mode_t old = before->info.st_mode, new = after->info.st_mode;
    bool same_kind = (old & S_IFMT) == (new &S_IFMT);

    const struct buffer *path = &diff->delta.path;
    if (!diff_rows_add(&diff->rows, path->size ? path->data : "/", named, old, new))
        return ENOUGH;
    int status = add_patch(diff, named, before, same_kind ? after : &nothing, err)
                     ?: delta_descend(&diff->delta, before, after, err);
    return status == 0 && !same_kind ? add_patch(diff, named, &nothing, after, err) : status;
}

static bool is_left_out(const struct diff *diff, const char *path)
{
    size_t size = strlen(path);
    for (const char *line = diff->request->left_out, *end; (end = strchr(line, '\n'));
         line = end + 1) {
        if ((size_t)(end - line) == size && memcmp(line, path, size) == 0)
            return true;
    }
    return false;
}

/* The length of the longest scope that holds the path, or -1. Says whether it is on the way to one.
 */
static ssize_t find_scope(const char *scopes, const char *path, bool *leads_to_one)
{
    ssize_t longest = *scopes ? -1 : 0;
    for (const char *scope = scopes; *scope; scope += strlen(scope) + 1) {
        if (pathname_within(path, scope))
            longest = MAX(longest, (ssize_t)strlen(scope));
        *leads_to_one |= pathname_within(scope, path);
    }
    return longest;
}

static int compare(struct delta *delta, const struct dentry *before, const struct dentry *after,
                   struct error *err)
{
    struct diff *diff = delta->context;
    const char *path = buffer_text(&delta->path);
    bool on_the_way = false;
    ssize_t named = find_scope(diff->request->scopes, path, &on_the_way);
    if ((delta->depth == 1 && text_equal(path, WORKSPACE) != diff->in_workspace) ||
        is_left_out(diff, path) || (named < 0 && !on_the_way))
        return 0;

    if (clock_ms() > diff->deadline)
        return ENOUGH;

    bool wanted = named >= 0 && (delta->depth > 0 || !diff->in_workspace);
    int differs = wanted ? comparison_differs(&diff->comparison, path, before, after, err) : 0;
    if (differs < 0)
        return differs;
    return differs ? take_change(diff, (size_t)named, before, after, err)
                   : delta_descend(delta, before, after, err);
}

static int walk(struct diff *diff, bool in_workspace, struct error *err)
{
    diff->in_workspace = in_workspace;
    return compare(&diff->delta, &diff->delta.before, &diff->delta.after, err);
}

int diff_describe(const struct jail *jail, struct error *err)
{
    const struct diff_job *job = jail->data;
    owned_by(diff_free) struct diff diff = {
        .request = &job->request,
        .delta = { .visit = compare, .context = &diff },
        .comparison.keeps_inodes = job->keeps_inodes,
        .rows.room = job->request.room,
        .patch_deadline = deadline_in(PATCH_SECONDS),
        .deadline = deadline_in(DIFF_SECONDS),
    };
    inode_index_load(&diff.comparison.index, STDIN_FILENO);

    /* The workspace goes first, so that an installed package cannot crowd it out. */
    int status = delta_open(&diff.delta, jail, err) ?: walk(&diff, true, err) ?: walk(&diff, false, err);
    if (status < 0)
        return status;

    json_auto_t *result = json_object();
    diff.rows.truncated |= status == ENOUGH;
    diff_rows_finish(&diff.rows, result);
    if (job->request.patch)
        json_object_set_new(result, "patch", json_lossy(buffer_text(&diff.patch), diff.patch.size));

    owned_buffer struct buffer text = { 0 };
    json_add(&text, result);
    return write_all(STDOUT_FILENO, text.data, text.size) < 0 ? error_errno(err, "answer") : 0;
}
