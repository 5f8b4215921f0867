/* The changes between two checkpoints, as a list and as a patch. */
#include <sys/param.h>

#include "core/auth/sandbox_access.h"
#include "core/sandbox/lifecycle.h"
#include "core/sandbox/target.h"
#include "handlers/history/worker/checkpoint.h"
#include "handlers/history/worker/scope.h"
#include "handlers/history/worker/text_diff.h"
#include "lib/clock.h"
#include "lib/git_patch.h"
#include "lib/text.h"

worker_handler history_patch;

/* A patch is made in memory, a file at a time. */
#define PATCH_FILE_LIMIT (16 * MIB)
#define PATCH_SECONDS 20

struct diff {
    struct call *call;
    struct history *history;
    struct history_entry from, to;
    json_t *scope;
    bool is_download; /* of any size, and in any encoding */
    bool from_root;   /* as a snapshot's patch is, which has no binary files */

    struct diff_rows rows;
    struct buffer patch, binaries;
    char *folded; /* the last folded folder that the patch has named */
    size_t unsaved;
    int64_t deadline;
};

static void diff_free(struct diff *diff)
{
    history_close(&diff->history);
    history_entry_free(&diff->from);
    history_entry_free(&diff->to);
    json_decref(diff->scope);
    diff_rows_free(&diff->rows);
    buffer_free(&diff->patch);
    buffer_free(&diff->binaries);
    free(diff->folded);
}

bool is_checkpoint_id(const char *text)
{
    const char *digits = text_after(text, CHECKPOINT_PREFIX);
    return digits && strlen(text) == CHECKPOINT_ID_SIZE - 1 &&
           !digits[strspn(digits, "0123456789abcdef")];
}

int checkpoint_find_sandbox(struct call *call, struct error *err)
{
    if (target_find_record(call, err) < 0 ||
        sandbox_check_access(&call->sandbox, call->caller, TARGET_GUEST, true, err) < 0)
        return error_result(err);
    return lifecycle_refuse_elsewhere(&call->sandbox, err);
}

static int diff_open(struct diff *diff, const char *from, const char *to, const json_t *paths,
                     struct error *err)
{
    if (scope_parse(paths, &diff->scope, err) < 0 ||
        scope_open_history(&diff->call->sandbox, &diff->history, err) < 0 ||
        history_find(diff->history, from, &diff->from, err) < 0)
        return error_result(err);
    return to ? history_find(diff->history, to, &diff->to, err)
              : history_entry_before(diff->history, HISTORY_END, &diff->to, err);
}

static int diff_walk(struct diff *diff, change_visitor *visit, struct error *err)
{
    return history_changes(diff->history, diff->from.number, diff->to.number, diff->scope, visit,
                           diff, err);
}

/* `git apply` refuses a whole patch that has a path named .git. */
static size_t folded_length(const struct diff *diff, const struct history_change *change)
{
    bool is_folder = S_ISDIR(change->before.mode) || S_ISDIR(change->after.mode);
    const char *slash = strrchr(change->path, '/');
    return diff_folded_length(change->path, scope_named_length(diff->scope, change->path),
                              is_folder || text_equal(slash ? slash + 1 : change->path, ".git"));
}

/* Why no patch can show it, or NULL. */
static const char *obstacle_of(const struct history_change *change)
{
    enum content_state state = change->after.state ?: change->before.state;
    if (state != CONTENT_SAVED)
        return content_state_text(state);
    if (change->before.size > PATCH_FILE_LIMIT || change->after.size > PATCH_FILE_LIMIT)
        return "it is too large to go in a patch";
    return NULL;
}

/* A download is sent as it grows. A result takes only the pieces that fit its room. */
static int emit(struct diff *diff, struct buffer *into, const struct buffer *piece,
                struct error *err)
{
    if (diff->is_download)
        return piece->size ? call_write(diff->call, piece->data, piece->size, err) : 0;
    if (into->size + piece->size > diff->rows.room)
        diff->rows.truncated = true;
    else
        buffer_add(into, buffer_text(piece), piece->size);
    return 0;
}

static int note_left_out(const struct history_change *change, void *context, struct error *err)
{
    struct diff *diff = context;
    size_t length = folded_length(diff, change);
    const char *why = length ? "folded; give its path to see it" : obstacle_of(change);
    owned_mem char *path = xstrndup(change->path, length ?: strlen(change->path));
    if (!why || text_equal(path, diff->folded))
        return 0;

    owned_buffer struct buffer line = { 0 };
    buffer_add_text(&line, "# Left out: ");
    git_patch_add_name(&line, "", path);
    buffer_printf(&line, " (%s%s)\n", length ? "" : "not saved: ", why);
    if (length) {
        free(diff->folded);
        diff->folded = take_ptr(path);
    }
    return emit(diff, &diff->patch, &line, err);
}

static int load_side(const struct diff *diff, const struct saved_version *version,
                     struct patch_side *side, struct error *err)
{
    if (!S_ISREG(version->mode) && !S_ISLNK(version->mode))
        return 0;
    side->mode =
        S_ISLNK(version->mode) ? S_IFLNK : S_IFREG | (version->mode & S_IXUSR ? 0755 : 0644);
    return history_load(diff->history, version, &side->content, err);
}

static bool shows_as_text(const struct diff *diff, const struct buffer *content)
{
    return text_is_comparable(content) &&
           (diff->is_download ||
            utf8_valid_prefix(buffer_text(content), content->size) == content->size);
}

/* Returns 1 if it took the binary form. */
static int add_file(const struct diff *diff, struct buffer *into, const char *path,
                    const struct patch_side *old, const struct patch_side *new, struct error *err)
{
    bool is_text = shows_as_text(diff, &old->content) && shows_as_text(diff, &new->content);
    owned_buffer struct buffer hunks = { 0 };
    if (is_text && text_add_hunks(&hunks, &old->content, &new->content, err) < 0)
        return error_result(err);

    owned_mem char *name = xformat("%s%s", diff->from_root ? "workspace/" : "", path);
    if (is_text || !diff->from_root)
        git_patch_add(into, name, old, new, is_text ? &hunks : NULL);
    return !is_text;
}

static int add_patch(const struct history_change *change, void *context, struct error *err)
{
    struct diff *diff = context;
    if (folded_length(diff, change) || obstacle_of(change))
        return 0;
    if (!diff->is_download && clock_ms() > diff->deadline)
        return diff->rows.truncated = true;
    if (!diff->is_download && MAX(change->before.size, change->after.size) > TEXT_DIFF_SIZE_LIMIT) {
        diff->rows.truncated = true;
        return 0;
    }

    static const struct patch_side none;
    owned_patch_side struct patch_side old = { 0 };
    owned_patch_side struct patch_side new = { 0 };
    if (load_side(diff, &change->before, &old, err) < 0 ||
        load_side(diff, &change->after, &new, err) < 0)
        return error_result(err);
    if (!old.mode && !new.mode)
        return 0;

    owned_buffer struct buffer piece = { 0 };
    bool swapped = old.mode && new.mode &&S_ISLNK(old.mode) != S_ISLNK(new.mode);
    if (swapped && add_file(diff, &piece, change->path, &old, &none, err) < 0)
        return error_result(err);
    int binary = add_file(diff, &piece, change->path, swapped ? &none : &old, &new, err);
    return binary < 0 ? binary : emit(diff, binary ? &diff->binaries : &diff->patch, &piece, err);
}

static int add_row(const struct history_change *change, void *context, struct error *err)
{
    (void)err;
    struct diff *diff = context;
    scope_add_row(&diff->rows, diff->scope, change->path, change->before.mode, change->after.mode);
    diff->unsaved += !folded_length(diff, change) && (change->before.state || change->after.state);
    return 0;
}

/* Binary files come last, so that they cannot crowd out source. */
static int set_patch(struct diff *diff, json_t *result, struct error *err)
{
    diff->deadline = deadline_in(PATCH_SECONDS);
    if (diff_walk(diff, note_left_out, err) < 0 || diff_walk(diff, add_patch, err) < 0 ||
        emit(diff, &diff->patch, &diff->binaries, err) < 0)
        return error_result(err);

    const json_t *earlier = json_object_get(result, "patch");
    owned_buffer struct buffer whole = { 0 };
    buffer_add(&whole, json_string_value(earlier) ?: "", json_string_length(earlier));
    buffer_add(&whole, buffer_text(&diff->patch), diff->patch.size);
    json_object_set_new(result, "patch", json_lossy(whole.data, whole.size));
    return 0;
}

int checkpoint_diff(struct call *call, const char *from, const char *to, const json_t *paths,
                    enum patch_form patch, json_t *result, struct error *err)
{
    size_t budget = call->client->budget, for_patch = patch ? budget - budget / 4 : 0;
    owned_by(diff_free) struct diff diff = { .call = call,
                                             .from_root = patch == PATCH_OF_ROOT,
                                             .rows.room = budget - for_patch };
    if (diff_open(&diff, from, to, paths, err) < 0 || diff_walk(&diff, add_row, err) < 0)
        return error_result(err);

    diff.rows.room += for_patch;
    if (patch && set_patch(&diff, result, err) < 0)
        return error_result(err);

    diff_rows_finish(&diff.rows, result);
    if (diff.rows.truncated)
        json_add_message(result, "Some paths or patches are left out; ask for less with `paths`.");
    if (diff.unsaved > 0)
        json_add_message(result,
                         "For %zu of these paths a version is not saved; the patch names them.",
                         diff.unsaved);
    return 0;
}

int history_patch(struct call *call, json_t *result, struct error *err)
{
    (void)result;
    json_auto_t *paths = scope_argument(call);
    owned_by(diff_free) struct diff diff = { .call = call, .is_download = true };
    if (checkpoint_find_sandbox(call, err) < 0 ||
        diff_open(&diff, json_get_text(call->arguments, "from"),
                  json_get_text(call->arguments, "to"), paths, err) < 0)
        return error_result(err);

    call->client->ops->begin(call->client, &(struct content){ .name = "changes.patch" });
    return diff_walk(&diff, note_left_out, err) ?: diff_walk(&diff, add_patch, err);
}
