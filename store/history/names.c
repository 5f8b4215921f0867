#include "store/history/names.h"

#include <inttypes.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/supervisor.h"

#define HASH_DIGITS 16

struct store_name store_name_for(const char *sandbox, const json_t *folders)
{
    struct store_name name;
    owned_mem char *text = json_dumps(folders, JSON_COMPACT | JSON_SORT_KEYS);
    if (json_object_size(folders) == 0)
        snprintf(name.text, sizeof(name.text), "%s", sandbox);
    else
        snprintf(name.text, sizeof(name.text), "%s-%0*" PRIx64, sandbox, HASH_DIGITS,
                 text_hash(text));
    return name;
}

bool store_name_valid(const char *name)
{
    const struct store_name sandbox = store_name_sandbox(name);
    const char *rest = name + strlen(sandbox.text);
    bool is_hash = *rest == '-' && strspn(rest + 1, "0123456789abcdef") == HASH_DIGITS &&
                   !rest[1 + HASH_DIGITS];
    return sandbox_id_valid(sandbox.text) && (!*rest || is_hash);
}

struct store_name store_name_sandbox(const char *name)
{
    struct store_name id;
    snprintf(id.text, sizeof(id.text), "%.*s", (int)strcspn(name, "-."), name);
    return id;
}

json_t *store_names_in(const char *folder, const char *sandbox)
{
    json_t *names = json_object();
    owned_dir DIR *files = opendir(folder);
    for (struct dirent *file; files && (file = dir_next(files));) {
        if (sandbox && !text_equal(store_name_sandbox(file->d_name).text, sandbox))
            continue;
        owned_mem char *name = xstrndup(file->d_name, strcspn(file->d_name, "."));
        if (store_name_valid(name))
            json_set_flag(names, name, true);
    }
    return names;
}
