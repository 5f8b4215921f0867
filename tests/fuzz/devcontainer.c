/* JSON with comments, a devcontainer.json, and the same text as the strings in one. */
#include "handlers/project/guest/devcontainer.h"

#include "lib/jsonc.h"
#include "tests/fuzz/fuzz.h"

static void plan(const char *text, size_t size)
{
    struct error err;
    json_auto_t *variables = json_pack("{ss}", "A", "${containerEnv:A}'");
    json_auto_t *result = json_object();
    if (devcontainer_plan(text, size, variables, result, &err) < 0)
        assert(json_object_size(result) == 0);
    else if (json_object_get(result, "command"))
        assert(json_get_text(result, "command"));
}

static void fuzz(const char *text, size_t size)
{
    struct error err;
    json_auto_t *plain = NULL;
    json_auto_t *commented = NULL;
    /* No JSON holds a NUL, but jansson lets one follow a number. */
    if (!memchr(text, 0, size) && json_parse(text, size, &plain, &err) == 0)
        assert(jsonc_parse(text, size, &commented, &err) == 0 && json_equal(plain, commented));
    plan(text, size);

    json_auto_t *word = json_lossy(text, size);
    json_auto_t *file = json_pack("{s{sO} sO s{s[O]}}", "remoteEnv", "B", word, "onCreateCommand",
                                  word, "postCreateCommand", "a", word);
    owned_buffer struct buffer written = { 0 };
    json_add(&written, file);
    plan(written.data, written.size);
}
