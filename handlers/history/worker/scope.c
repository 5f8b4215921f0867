#include "handlers/history/worker/scope.h"

#include <sys/param.h>

#include "core/history/save.h"
#include "core/history/stores.h"
#include "lib/pathname.h"
#include "lib/text.h"

json_t *scope_argument(const struct call *call)
{
    json_auto_t *paths = json_array();
    json_array_extend(paths, json_object_get(call->arguments, "paths"));
    json_array_append(paths, json_object_get(call->arguments, "path"));
    return json_array_size(paths) > 0 ? json_incref(paths) : NULL;
}

char *scope_absolute(const char *path)
{
    owned_mem char *names = xformat("%s/%s", path[0] == '/' ? "" : WORKSPACE, path);
    owned_buffer struct buffer clean = { 0 };

    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, "..") && clean.size)
            buffer_truncate(&clean, (size_t)(strrchr(clean.data, '/') - clean.data));
        else if (*name && !text_in(name, CHOICES(".", "..")))
            buffer_printf(&clean, "/%s", name);
    }
    return xstrdup(buffer_text(&clean));
}

int scope_parse(const json_t *paths, json_t **scope, struct error *err)
{
    json_auto_t *relative = json_array();
    bool whole = json_array_size(paths) == 0;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        owned_mem char *path = scope_absolute(json_text(json_array_get(paths, i)));
        const char *rest = text_after(path, WORKSPACE "/");
        if (!rest && !pathname_within(WORKSPACE, path))
            return error_set(err, EINVAL, "checkpoints hold only " WORKSPACE ", and not %.200s",
                             path);
        whole |= !rest;
        json_array_append_new(relative, json_string(rest));
    }
    *scope = whole ? NULL : json_incref(relative);
    return 0;
}

size_t scope_named_length(const json_t *scope, const char *path)
{
    size_t longest = 0;
    for (size_t i = 0; i < json_array_size(scope); i++) {
        const char *top = json_text(json_array_get(scope, i));
        if (pathname_within(path, top))
            longest = MAX(longest, strlen(top));
    }
    return longest;
}

void scope_add_row(struct diff_rows *rows, const json_t *scope, const char *path, unsigned before,
                   unsigned after)
{
    owned_mem char *absolute = xformat(WORKSPACE "/%s", path);
    diff_rows_add(rows, absolute, strlen(WORKSPACE "/") + scope_named_length(scope, path), before,
                  after);
}

int scope_open_history(const struct sandbox *sandbox, struct history **history, struct error *err)
{
    if (!sandbox->settings.history)
        return error_set(err, EBUSY,
                         "the sandbox \"%s\" has \"history\" off; a person can turn it on with "
                         "sandbox_update",
                         sandbox->name);
    if (history_save(sandbox, err) < 0)
        return error_prefix(err, "the latest changes could not be saved first");

    int status = history_open(history_store_of(sandbox).text, history, err);
    if (status == -ENOENT)
        return error_set(err, ENOENT,
                         "the sandbox \"%s\" has no checkpoints, since nothing in " WORKSPACE
                         " has changed yet",
                         sandbox->name);
    return status;
}
