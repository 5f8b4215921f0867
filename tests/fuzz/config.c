/* A configuration file, and the same text as a public URL. */
#include "cli/up/config.h"

#include "tests/fuzz/fuzz.h"

static void fuzz(const char *text, size_t size)
{
    struct error err;
    json_auto_t *values = json_object();
    config_parse(text, values, &err);

    json_auto_t *flags = json_pack("{so}", "public-url", json_lossy(text, size));
    owned_by(config_free) struct config config = { 0 };
    if (config_load(flags, &config, &err) == 0 && config.public_url)
        assert(!strpbrk(config.public_url, "\"'\\$;{} \n"));
}
