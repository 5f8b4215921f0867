#include "cli/client/mounted.h"

#include "lib/pathname.h"
#include "lib/text.h"

void mounted_free(struct mounted *here)
{
    free(here->sandbox);
    free(here->path);
    free(here->host_top);
    free(here->top);
}

static bool is_better(const json_t *mount, const json_t *best)
{
    if (json_get_flag(mount, "readOnly") != json_get_flag(best, "readOnly"))
        return json_get_flag(best, "readOnly");
    return strlen(json_get_text(mount, "folder")) > strlen(json_get_text(best, "folder"));
}

int mounted_find(const struct api *api, struct mounted *here, struct error *err)
{
    json_auto_t *env = NULL;
    if (api_call(api, "GET", "/v1/system/env", NULL, &env, err) < 0)
        return error_result(err);

    /* Neither this path nor the server's has a link in it. */
    owned_mem char *current = realpath(".", NULL);
    const json_t *best = NULL;
    size_t index;
    json_t *mount;
    json_array_foreach (json_object_get(env, "mounts"), index, mount) {
        const char *folder = json_get_text(mount, "folder");
        if (current && folder && pathname_within(current, folder) &&
            (!best || is_better(mount, best)))
            best = mount;
    }

    if (best) {
        here->sandbox = xstrdup(json_get_text(best, "sandbox") ?: "");
        here->host_top = xstrdup(json_get_text(best, "folder"));
        here->top = xstrdup(json_get_text(best, "path") ?: "");
        here->path = xformat("%s%s", here->top, current + strlen(here->host_top));
    }
    return 0;
}
