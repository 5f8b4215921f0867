#include "fcgi/settings.h"

#include "lib/text.h"

struct settings settings = { .timezone = "UTC" };

void settings_load(void)
{
    settings.timezone = getenv("HUTCH_TIMEZONE") ?: settings.timezone;
    settings.tools = getenv("HUTCH_TOOLS");
    settings.public_url = getenv("HUTCH_PUBLIC_URL");
    parse_count(getenv("HUTCH_RATE_LIMIT") ?: "", &settings.rate_limit);
    parse_count(getenv("HUTCH_CGROUP_VERSION") ?: "", &settings.cgroup_version);
}
