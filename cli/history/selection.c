#include "cli/history/selection.h"

#include "cli/client/mounted.h"
#include "lib/pathname.h"
#include "lib/text.h"
#include "proto/attachments.h"

#define CHECKPOINT_PREFIX "ck_"

void selection_free(struct selection *selection)
{
    api_free(&selection->api);
    free(selection->sandbox);
    json_decref(selection->checkpoints);
    json_decref(selection->paths);
}

/* By its text alone, since the file may be gone. */
static char *absolute_path(const char *folder, const char *path)
{
    owned_mem char *joined = xformat("%s/%s", *path == '/' ? "" : folder, path);
    struct buffer clean = { 0 };
    for (char *rest = joined, *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, "..") && clean.size > 0)
            buffer_truncate(&clean, (size_t)(strrchr(clean.data, '/') - clean.data));
        else if (!text_in(name, CHOICES("", ".", "..")))
            buffer_printf(&clean, "/%s", name);
    }
    return clean.data ?: xstrdup("/");
}

static int add_path(struct selection *selection, const struct mounted *here, const char *operand,
                    struct error *err)
{
    owned_mem char *path = absolute_path(here->path ?: WORKSPACE_MOUNT_PATH, operand);
    if (here->path && *operand == '/' && pathname_within(path, here->host_top)) {
        owned_mem char *on_host = take_ptr(path);
        path = xformat("%s%s", here->top, on_host + strlen(here->host_top));
    }
    if (!*operand || !pathname_within(path, WORKSPACE_MOUNT_PATH))
        return error_set(err, EINVAL, "\"%s\" is not in the workspace", operand);

    selection->paths = selection->paths ?: json_array();
    if (json_array_append_new(selection->paths, json_string(path)) < 0)
        return error_set(err, EINVAL, "a path must be UTF-8; give the folder that holds it");
    return 0;
}

static int list(const struct api *api, const json_t *paths, const char *before, int64_t limit,
                bool fold, json_t **page, struct error *err)
{
    json_auto_t *cursor = before ? json_string(before) : NULL;
    owned_buffer struct buffer route = { 0 };
    buffer_printf(&route, "/v1/history?limit=%jd", (intmax_t)limit);
    path_add_query(&route, "before", cursor);
    path_add_query(&route, "paths", paths);
    path_add_query(&route, "fold", fold ? json_true() : NULL);
    return api_call(api, "GET", route.data, NULL, page, err);
}

int selection_list(const struct selection *selection, const char *before, int64_t limit, bool fold,
                   json_t **page, struct error *err)
{
    return list(&selection->api, selection->paths, before, limit, fold, page, err);
}

int selection_add_checkpoint(struct selection *selection, const char *name, struct error *err)
{
    size_t size = strcspn(name, "^"), steps = strspn(name + size, "^");
    owned_mem char *id = xstrndup(name, size);
    if (!text_after(id, CHECKPOINT_PREFIX) || !text_is_name(id) || name[size + steps])
        return error_set(err, EINVAL, "\"%s\" is not a checkpoint; `hutch history` lists them",
                         name);

    json_auto_t *page = NULL;
    if (steps > 0 && list(&selection->api, NULL, id, (int64_t)steps, false, &page, err) < 0)
        return error_result(err);
    const json_t *earlier = json_array_get(json_object_get(page, "entries"), steps - 1);
    if (steps > 0 && !earlier)
        return error_set(err, ENOENT, "the history does not go back to %s", name);
    json_array_append_new(selection->checkpoints, json_string(json_get_text(earlier, "id") ?: id));
    return 0;
}

/* An operand is one checkpoint, or two as FROM..TO. */
static int add_range(struct selection *selection, const char *operand, struct error *err)
{
    const char *dots = strstr(operand, "..");
    owned_mem char *first = xstrndup(operand, dots ? (size_t)(dots - operand) : strlen(operand));
    if (selection_add_checkpoint(selection, first, err) < 0)
        return error_result(err);
    return dots && dots[2] ? selection_add_checkpoint(selection, dots + 2, err) : 0;
}

int selection_open(const json_t *options, char *const *operands, size_t most_checkpoints,
                   struct selection *selection, struct error *err)
{
    struct api *api = &selection->api;
    owned_mounted struct mounted found = { 0 };
    if (api_open(options, api, err) < 0 || api_require_sandbox(api, err) < 0 ||
        mounted_find(api, &found, err) < 0)
        return error_result(err);

    if (!api->sandbox && found.sandbox)
        api->sandbox = selection->sandbox = xstrdup(found.sandbox);
    const struct mounted here =
        text_equal(api->sandbox, found.sandbox) ? found : (struct mounted){ 0 };

    selection->checkpoints = json_array();
    for (; text_after(*operands, CHECKPOINT_PREFIX); operands++) {
        if (add_range(selection, *operands, err) < 0)
            return error_result(err);
        if (json_array_size(selection->checkpoints) > most_checkpoints)
            return error_set(err, EINVAL, "unexpected checkpoint \"%s\"", *operands);
    }
    for (; *operands; operands++) {
        if (add_path(selection, &here, *operands, err) < 0)
            return error_result(err);
    }
    return 0;
}

int selection_call(const struct selection *selection, const char *tool, json_t *arguments,
                   json_t **result, struct error *err)
{
    owned_mem char *route = xformat("/v1/tools/%s", tool);
    json_object_set(arguments, "paths", selection->paths);
    return api_call(&selection->api, "POST", route, arguments, result, err);
}
