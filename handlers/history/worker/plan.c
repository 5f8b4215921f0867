#include "handlers/history/worker/plan.h"

#include <nettle/sha2.h>
#include <sys/stat.h>

#include "handlers/history/worker/scope.h"
#include "handlers/history/worker/text_diff.h"
#include "lib/clock.h"
#include "lib/text.h"

#define STEP_LIMIT 300000
#define PATH_BYTES_LIMIT (32 * MIB)
#define NAMED_LIMIT 10000
#define MERGED_SIZE_LIMIT (64 * MIB)
#define PLAN_SECONDS 60

struct plan plan_begin(const json_t *scope, const json_t *refused, const json_t *mounts)
{
    return (struct plan){
        .scope = scope,
        .refused = refused,
        .mounts = mounts,
        .conflicts = json_object(),
        .left = json_object(),
        .unknown_folders = json_object(),
        .deadline = deadline_in(PLAN_SECONDS),
    };
}

void plan_step_free(struct plan_step *step)
{
    free(step->path);
    buffer_free(&step->merged);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        plan_step_free(&plan->steps[i]);
    free(plan->steps);
    json_decref(plan->conflicts);
    json_decref(plan->left);
    json_decref(plan->unknown_folders);
}

static void name_path(json_t *paths, const char *path, const char *reason)
{
    if (json_object_size(paths) < NAMED_LIMIT)
        json_object_set_new_nocheck(paths, path, json_string(reason));
}

void plan_conflict(struct plan *plan, const char *path, const char *reason)
{
    name_path(plan->conflicts, path, reason);
}

void plan_leave(struct plan *plan, const char *path, const char *reason)
{
    name_path(plan->left, path, reason);
}

static bool is_in_any(const json_t *repositories, const char *path)
{
    return json_object_getn(repositories, path, git_folder_length(path));
}

static void drop_keys(json_t *paths, const json_t *repositories)
{
    const char *path;
    json_t *reason;
    void *next;
    json_object_foreach_safe(paths, next, path, reason)
    {
        if (is_in_any(repositories, path))
            json_object_del(paths, path);
    }
}

void plan_drop_repositories(struct plan *plan, const json_t *repositories)
{
    for (size_t i = 0; i < plan->count; i++)
        plan->steps[i].dropped |= is_in_any(repositories, plan->steps[i].path);
    drop_keys(plan->conflicts, repositories);
    drop_keys(plan->left, repositories);
}

size_t git_folder_length(const char *path)
{
    for (const char *name = path;; name++) {
        const char *end = strchrnul(name, '/');
        if (end - name == 4 && text_after(name, ".git"))
            return (size_t)(end - path);
        if (!*(name = end))
            return 0;
    }
}

void plan_keep_git_objects(struct plan *plan, const json_t *repositories)
{
    for (struct plan_step *step = plan->steps; step < plan->steps + plan->count; step++) {
        size_t length = git_folder_length(step->path);
        step->dropped |= !step->wanted.mode && json_object_getn(repositories, step->path, length) &&
                         strstr(step->path + length, "/objects/");
    }
}

bool versions_have_same_time(const struct saved_version *first, const struct saved_version *second)
{
    return first->mtime.tv_sec == second->mtime.tv_sec &&
           first->mtime.tv_nsec == second->mtime.tv_nsec;
}

bool versions_have_same_content(const struct saved_version *first,
                                const struct saved_version *second)
{
    if ((first->mode & S_IFMT) != (second->mode & S_IFMT))
        return false;
    if (!first->mode || S_ISDIR(first->mode))
        return true;
    if (saved_version_has_hash(first) && saved_version_has_hash(second))
        return memcmp(first->hash, second->hash, sizeof(first->hash)) == 0;
    return first->size == second->size && versions_have_same_time(first, second);
}

bool version_is_generated(const struct saved_version *version)
{
    return S_ISDIR(version->mode) && version->state == CONTENT_LEFT_OUT;
}

bool plan_step_destroys_unsaved(const struct plan_step *step)
{
    return step->now.state != CONTENT_SAVED && !(step->flags & STEP_MOVE_FROM) &&
           !versions_have_same_content(&step->now, &step->wanted);
}

bool plan_is_in_mount(const struct plan *plan, const char *path)
{
    owned_mem char *absolute = xformat(WORKSPACE "/%s", path);
    return scope_named_length(plan->mounts, absolute) > 0;
}

static bool is_in_unknown_folder(const struct plan *plan, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        if (json_object_getn(plan->unknown_folders, path, (size_t)(slash - path)))
            return true;
    }
    return false;
}

/* Returns true if the path can only stay as it is. */
static bool leave_unknown(struct plan *plan, const char *path, const struct saved_version *now,
                          const struct saved_version *wanted)
{
    if (is_in_unknown_folder(plan, path))
        return true;

    if (S_ISDIR(now->mode) && S_ISDIR(wanted->mode) && now->state != wanted->state) {
        json_object_set_new_nocheck(plan->unknown_folders, path, json_true());
        plan_leave(plan, path, content_state_text(wanted->state ?: now->state));
        return true;
    }

    /* A generated folder may yet be found under another name. */
    bool may_move = version_is_generated(wanted) && !now->mode;
    if (wanted->state == CONTENT_SAVED || may_move || versions_have_same_content(now, wanted))
        return false;
    plan_leave(plan, path, content_state_text(wanted->state));
    return true;
}

int plan_add_step(struct plan *plan, const char *path, const struct saved_version *now,
                  const struct saved_version *wanted, unsigned flags, struct error *err)
{
    plan->path_bytes += strlen(path);
    if (plan->count == STEP_LIMIT || plan->path_bytes > PATH_BYTES_LIMIT)
        return error_set(err, EFBIG,
                         "that would change over %zu paths; do it in parts, with `paths`",
                         plan->count);
    if (plan->count == plan->capacity) {
        plan->capacity = 2 * plan->capacity + 16;
        plan->steps = xrealloc(plan->steps, plan->capacity * sizeof(*plan->steps));
    }

    if (!versions_have_same_content(now, wanted))
        flags |= (wanted->mode && !S_ISDIR(wanted->mode) ? STEP_CONTENT : 0) |
                 (version_is_generated(now) ? STEP_GENERATED : 0);
    plan->steps[plan->count++] =
        (struct plan_step){ .path = xstrdup(path), .now = *now, .wanted = *wanted, .flags = flags };
    return 0;
}

int plan_replace(struct plan *plan, const char *path, const struct saved_version *now,
                 const struct saved_version *wanted, unsigned flags, struct error *err)
{
    if (leave_unknown(plan, path, now, wanted) ||
        (versions_have_same_content(now, wanted) && now->mode == wanted->mode &&
         now->uid == wanted->uid && now->gid == wanted->gid))
        return 0;
    return plan_add_step(plan, path, now, wanted, flags, err);
}

/* Returns false if both sides changed it, each in its own way. */
static bool merge_number(uint32_t *ours, uint32_t from, uint32_t to)
{
    if (*ours == from)
        *ours = to;
    return *ours == to || from == to;
}

static int load_text(struct history *history, const struct saved_version *version,
                     struct buffer *text, struct error *err)
{
    if (version->state != CONTENT_SAVED || version->size > TEXT_DIFF_SIZE_LIMIT)
        return 0;
    return history_load(history, version, text, err) < 0 ? error_result(err)
                                                         : text_is_comparable(text);
}

/* Returns 1 with the merged text, or 0 after it has noted the conflict. */
static int merge_text(struct plan *plan, const char *path, const struct saved_version *now,
                      const struct saved_version *from, const struct saved_version *to,
                      struct buffer *merged, struct error *err)
{
    if (plan->merged_size > MERGED_SIZE_LIMIT || clock_ms() > plan->deadline) {
        plan_conflict(plan, path, "there is too much to merge in one call");
        return 0;
    }

    owned_buffer struct buffer base = { 0 };
    owned_buffer struct buffer ours = { 0 };
    owned_buffer struct buffer theirs = { 0 };
    int status = load_text(plan->history, now, &ours, err);
    status = status > 0 ? load_text(plan->source, from, &base, err) : status;
    status = status > 0 ? load_text(plan->source, to, &theirs, err) : status;
    if (status == 0)
        plan_conflict(plan, path, "it has other changes, and is binary, large or not saved");
    if (status <= 0)
        return status;

    status = text_merge(merged, &base, &ours, &theirs, err);
    if (status == 0)
        plan_conflict(plan, path, "the same or neighbouring lines have other changes");
    return status;
}

/* `wanted` has the mode and the owner so far. */
static int merge_file(struct plan *plan, const char *path, const struct saved_version *now,
                      const struct saved_version *from, const struct saved_version *to,
                      struct saved_version wanted, struct error *err)
{
    owned_buffer struct buffer merged = { 0 };
    int status = merge_text(plan, path, now, from, to, &merged, err);
    if (status <= 0)
        return status;

    struct sha256_ctx context;
    sha256_init(&context);
    sha256_update(&context, merged.size, (const uint8_t *)buffer_text(&merged));
    sha256_digest(&context, sizeof(wanted.hash), wanted.hash);
    wanted.size = merged.size;

    size_t count = plan->count;
    if (plan_replace(plan, path, now, &wanted, 0, err) < 0)
        return error_result(err);
    if (plan->count > count) {
        plan->merged_size += merged.size;
        plan->steps[count].merged = merged;
        merged = (struct buffer){ 0 };
    }
    return 0;
}

/* All three versions are of one kind. */
static int merge_parts(struct plan *plan, const char *path, const struct saved_version *now,
                       const struct saved_version *from, const struct saved_version *to,
                       struct error *err)
{
    bool untouched = versions_have_same_content(now, from);
    struct saved_version wanted = untouched ? *to : *now;
    wanted.mode = now->mode;
    wanted.uid = now->uid;
    wanted.gid = now->gid;

    if (!merge_number(&wanted.mode, from->mode, to->mode) ||
        !merge_number(&wanted.uid, from->uid, to->uid) ||
        !merge_number(&wanted.gid, from->gid, to->gid))
        plan_conflict(plan, path, "its mode or owner has another change");
    else if (untouched || versions_have_same_content(from, to) ||
             versions_have_same_content(now, to))
        return plan_replace(plan, path, now, &wanted, 0, err);
    else if (S_ISLNK(now->mode))
        plan_conflict(plan, path, "the link has another change");
    else
        return merge_file(plan, path, now, from, to, wanted, err);
    return 0;
}

int plan_merge(struct plan *plan, const char *path, const struct saved_version *from,
               const struct saved_version *to, struct error *err)
{
    struct saved_version now;
    int seen = history_current(plan->history, path, &now, err);
    if (seen < 0 || is_in_unknown_folder(plan, path))
        return seen < 0 ? seen : 0;
    /* It is what the sandbox inherited. The guest checks that this is what the fork did. */
    if (!seen)
        now = *from;

    mode_t kind = now.mode & S_IFMT;
    if (kind == (from->mode & S_IFMT) && kind == (to->mode & S_IFMT))
        return merge_parts(plan, path, &now, from, to, err);
    if (versions_have_same_content(&now, to))
        return 0;
    if (versions_have_same_content(&now, from) && now.mode == from->mode)
        return plan_replace(plan, path, &now, to, 0, err);

    plan_conflict(plan, path,
                  !now.mode     ? "it has been deleted"
                  : !from->mode ? "something else has that name"
                                : "it has other changes, which would be lost");
    return 0;
}

int plan_last_change(const struct plan *plan, const char *path, int64_t number, bool by_host,
                     struct history_entry *entry, struct history_change *change, struct error *err)
{
    int found = history_last_change(plan->history, path, number, by_host, entry, err);
    return found <= 0 ? found : history_change_of(plan->history, entry->number, path, change, err);
}
