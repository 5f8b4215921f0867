#include "cli/up/config.h"

#include <ctype.h>
#include <curl/curl.h>
#include <ini.h>
#include <sys/param.h>

#include "lib/io.h"
#include "lib/layout.h"
#include "lib/log.h"
#include "lib/text.h"

#define LINE_LIMIT 8192

/* clang-format off */
const struct field config_fields[] = {
    { .name = "state-dir", .fallback = DEFAULT_STATE_DIR,
      .help = "Holds the database, keys and sandboxes." },
    { .name = "port", .type = FIELD_INTEGER, .fallback = "8080", .most = 65535,
      .help = "Plain HTTP, on loopback only; 0 picks a free one." },
    { .name = "tls-port", .type = FIELD_INTEGER, .fallback = "8443", .most = 65535,
      .help = "HTTPS; 0 picks a free one." },
    { .name = "listen", .fallback = "127.0.0.1",
      .help = "The address for HTTPS; 0.0.0.0 for all." },
    { .name = "public-url", .help = "The URL that other machines use." },
    { .name = "tls-cert", .help = "Your own certificate chain, as a PEM file." },
    { .name = "tls-key", .help = "Its private key, as a PEM file." },
    { .name = "rate-limit", .type = FIELD_INTEGER, .fallback = "500", .most = 1000000,
      .help = "Requests a second for each key; 0 lifts it." },
    { .name = "tools", .help = "Offer only these tools or families, such as shell,file." },
    { .name = "timezone", .fallback = "UTC", .help = "TZ in sandboxes, such as Europe/Paris." },
    { .name = "workers", .type = FIELD_INTEGER, .least = 1, .most = 64,
      .help = "Worker processes; by default one a core, from 2 to 8." },
    { .name = "image-dir", .fallback = "/var/lib/hutch-images",
      .help = "Holds the images that `make images` builds." },
    { .name = "log-level", .fallback = "info", .choices = log_level_names,
      .help = "One of error, warn, info and debug." },
    { .name = "config", .help = "A file of \"option = value\" lines; flags win over it." },
    { 0 },
};
/* clang-format on */

void config_free(struct config *config)
{
    json_decref(config->values);
    free(config->public_url);
    free(config->public_host);
}

struct reading {
    json_t *values;
    struct error first_error;
};

static int take_setting(json_t *values, const char *name, const char *value, struct error *err)
{
    owned_mem char *key = xstrdup(name);
    for (char *at = key; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    if (!field_find(config_fields, key) || text_equal(key, "config"))
        return error_set(err, EINVAL, "unknown key \"%.64s\"; `hutch up --help` lists them", name);
    if (json_object_get(values, key))
        return error_set(err, EINVAL, "\"%s\" is set twice", key);

    size_t size = strlen(value);
    bool quoted = size >= 2 && value[0] == '"' && value[size - 1] == '"';
    json_auto_t *setting = json_pack("{ss%}", key, value + quoted, quoted ? size - 2 : size);
    json_auto_t *converted = NULL;
    if (!setting)
        return error_set(err, EINVAL, "the value is not UTF-8");
    if (arguments_convert(config_fields, setting, &converted, err) < 0)
        return error_result(err);
    return json_object_update(values, setting);
}

static int on_line(void *context, const char *section, const char *name, const char *value)
{
    (void)section;
    struct reading *reading = context;
    struct error err;
    if (take_setting(reading->values, name, value, &err) == 0)
        return true;
    if (!reading->first_error.code)
        reading->first_error = err;
    return false;
}

int config_parse(const char *text, json_t *into, struct error *err)
{
    if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff"))
        return error_set(err, EILSEQ, "it is saved as UTF-16; save it as UTF-8");

    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_inline_comment_prefixes = "#;";
    ini_max_line = LINE_LIMIT;

    struct reading reading = { .values = into };
    int line = ini_parse_string(text, on_line, &reading);
    if (line == 0)
        return 0;
    return error_set(err, EINVAL, "line %d: %s", line,
                     reading.first_error.code ? reading.first_error.text
                                              : "expected \"key = value\"");
}

bool host_name_valid(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    return name[size] == '\0' && size < 254 && isalnum((unsigned char)name[0]);
}

static char *url_part(CURLU *url, CURLUPart part)
{
    char *text = NULL;
    curl_url_get(url, part, &text, CURLU_NO_DEFAULT_PORT);
    char *copy = text ? xstrdup(text) : NULL;
    curl_free(text);
    return copy;
}

static int take_public_url(const char *given, struct config *config, struct error *err)
{
    CURLU *url = curl_url();
    curl_url_set(url, CURLUPART_URL, given, 0);
    owned_mem char *scheme = url_part(url, CURLUPART_SCHEME);
    owned_mem char *port = url_part(url, CURLUPART_PORT);
    owned_mem char *path = url_part(url, CURLUPART_PATH);
    char *host = config->public_host = url_part(url, CURLUPART_HOST);
    curl_url_cleanup(url);

    /* curl has checked what stands in brackets to be an IPv6 address. */
    if (!text_in(scheme, CHOICES("https", "http")) || !text_equal(path, "/") || !host ||
        !(host_name_valid(host) || host[0] == '['))
        return error_set(
            err, EINVAL,
            "--public-url must look like https://hutch.example.com:8443, with no path");

    config->public_url = xformat("%s://%s%s%s", scheme, host, port ? ":" : "", port ?: "");
    return 0;
}

static int check_timezone(const char *zone, struct error *err)
{
    struct stat info;
    owned_mem char *path = xformat("/usr/share/zoneinfo/%s", zone);
    if (text_equal(zone, "UTC") ||
        (!strchr(zone, '.') && stat(path, &info) == 0 && S_ISREG(info.st_mode)))
        return 0;
    return error_set(err, EINVAL, "there is no time zone \"%s\"; give a name such as Europe/Paris",
                     zone);
}

int config_load(const json_t *flags, struct config *config, struct error *err)
{
    json_auto_t *given = json_object();
    json_set_integer(given, "workers", MAX(2, MIN(sysconf(_SC_NPROCESSORS_ONLN), 8)));

    const char *path = json_get_text(flags, "config");
    json_auto_t *from_file = json_object();
    owned_buffer struct buffer text = { 0 };
    if (path && file_load(AT_FDCWD, path, &text, err) < 0)
        return error_prefix(err, "--config");
    if (config_parse(buffer_text(&text), from_file, err) < 0)
        return error_prefix(err, "%s", path);

    json_object_update(given, from_file);
    json_object_update(given, (json_t *)flags);
    if (arguments_convert(config_fields, given, &config->values, err) < 0 ||
        check_timezone(json_get_text(config->values, "timezone"), err) < 0)
        return error_result(err);
    if (!json_get_text(config->values, "tls-cert") != !json_get_text(config->values, "tls-key"))
        return error_set(err, EINVAL, "give both --tls-cert and --tls-key, or neither");

    const char *public_url = json_get_text(config->values, "public-url");
    return public_url ? take_public_url(public_url, config, err) : 0;
}
