#include "cli/up/registries.h"

#include <glob.h>
#include <ini.h>

#include "cli/up/url.h"
#include "lib/io.h"
#include "lib/network.h"
#include "lib/text.h"

#define BLANKS " \t\r\n"

void registries_free(struct registries *registries)
{
    json_decref(registries->rules);
    json_decref(registries->ca_files);
    buffer_free(&registries->pip_conf);
    buffer_free(&registries->npmrc);
}

/* With the port, which lets it be a private one: these settings are the operator's own. */
static void add_rule(struct registries *into, struct endpoint endpoint, int port)
{
    endpoint.port = port;
    json_auto_t *rule = json_string(endpoint_text(&endpoint).text);
    for (size_t i = 0; i < json_array_size(into->rules); i++) {
        if (json_equal(json_array_get(into->rules, i), rule))
            return;
    }
    json_array_append(into->rules, rule);
}

/* Allows each URL among the words, and adds " <URL>" to `clean` if that is given. */
static void take_urls(struct registries *into, const char *words, struct buffer *clean,
                      struct buffer *plain_hosts)
{
    owned_mem char *copy = xstrdup(words ?: "");
    for (char *rest = copy, *word; (word = strsep(&rest, BLANKS));) {
        owned_url struct url url = { 0 };
        if (!url_parse(word, &url))
            continue;

        add_rule(into, url.endpoint, url.endpoint.port ?: 443);
        if (!url.secure && !url.endpoint.port)
            add_rule(into, url.endpoint, 80);
        if (clean)
            buffer_printf(clean, " %s%s", url.origin, url.path);
        if (plain_hosts && !url.secure)
            buffer_printf(plain_hosts, " %s", url.endpoint.host);
    }
}

struct reading {
    json_t *values;
    char last[64]; /* a value goes on for as long as the name repeats */
};

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    if (*section && !text_equal(section, "global") && !text_equal(section, "install"))
        return true;

    owned_mem char *key = xstrdup(name);
    for (char *at = key; (at = strchr(at, '_')) && key[0] != '@';)
        *at = '-';
    const char *earlier =
        text_equal(reading->last, key) ? json_get_text(reading->values, key) : NULL;
    owned_mem char *joined = xformat("%s%s%s", earlier ?: "", earlier ? " " : "", value);
    for (char *at = joined; (at = strpbrk(at, "\"'"));)
        *at = ' ';
    json_set_text(reading->values, key, joined + strspn(joined, " "));
    snprintf(reading->last, sizeof(reading->last), "%s", key);
    return true;
}

/* Later files win. A path that begins with "~" is in the home folder. */
static void read_settings(json_t *values, const char *const *paths, size_t count)
{
    ini_allow_multiline = true;
    ini_stop_on_first_error = false;

    for (size_t i = 0; i < count; i++) {
        const char *in_home = text_after(paths[i], "~");
        owned_mem char *path = xformat("%s%s", in_home ? getenv("HOME") ?: "" : "", in_home ?: paths[i] ?: "");
        ini_parse(path, on_setting, &(struct reading){ values });
    }
}

static const char *setting(const json_t *values, const char *key, const char *variable,
                           const char *other_variable)
{
    return getenv(variable) ?: (other_variable ? getenv(other_variable) : NULL) ?: json_get_text(values, key);
}

static void add_ca_file(struct registries *into, const char *path)
{
    if (path)
        json_array_append_new(into->ca_files, json_stringn(path, strcspn(path, "\";" BLANKS)));
}

static void find_pip(const json_t *defaults, struct registries *into)
{
    const char *paths[] = { "/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf",
                            "~/.config/pip/pip.conf", getenv("PIP_CONFIG_FILE") };
    json_auto_t *values = json_object();
    read_settings(values, paths, COUNT_OF(paths));

    owned_buffer struct buffer index = { 0 };
    owned_buffer struct buffer extra = { 0 };
    owned_buffer struct buffer plain = { 0 };
    take_urls(into,
              setting(values, "index-url", "PIP_INDEX_URL", NULL)
                  ?: json_get_text(defaults, "pip-index"),
              &index, &plain);
    take_urls(into, setting(values, "extra-index-url", "PIP_EXTRA_INDEX_URL", NULL), &extra,
              &plain);
    take_urls(into, json_get_text(defaults, "pip-files"), NULL, NULL); /* many mirrors link there */
    add_ca_file(into, setting(values, "cert", "PIP_CERT", "REQUESTS_CA_BUNDLE"));

    /* pip passes over a setting that is empty. */
    buffer_printf(&into->pip_conf,
                  "[global]\nindex-url =%s\nextra-index-url =%s\ntrusted-host =%s\n",
                  buffer_text(&index), buffer_text(&extra), buffer_text(&plain));
}

static void add_npm_registry(struct registries *into, const char *key, const char *url)
{
    owned_buffer struct buffer clean = { 0 };
    take_urls(into, url, &clean, NULL);
    if (clean.size)
        buffer_printf(&into->npmrc, "%s =%s\n", key, clean.data);
}

static void find_npm(const json_t *defaults, struct registries *into)
{
    const char *paths[] = { "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc", "~/.npmrc",
                            getenv("NPM_CONFIG_USERCONFIG") };
    json_auto_t *values = json_object();
    read_settings(values, paths, COUNT_OF(paths));

    add_npm_registry(into, "registry",
                     setting(values, "registry", "npm_config_registry", "NPM_CONFIG_REGISTRY")
                         ?: json_get_text(defaults, "npm-registry"));
    add_ca_file(into, setting(values, "cafile", "npm_config_cafile", "NPM_CONFIG_CAFILE"));
    add_ca_file(into, getenv("NODE_EXTRA_CA_CERTS"));

    /* inih cuts "@scope:registry=URL" at the colon. */
    const char *scope;
    json_t *value;
    json_object_foreach (values, scope, value) {
        const char *url = scope[0] == '@' ? text_after(json_text(value), "registry") : NULL;
        owned_mem char *key = xformat("%s:registry", scope);
        if (url)
            add_npm_registry(into, key, url + strspn(url, " ="));
    }
}

static void find_apt_sources(const char *root, struct registries *into)
{
    owned_mem char *pattern = xformat("%s/etc/apt/sources.list{,.d/*.list,.d/*.sources}", root);
    glob_t found = { 0 };
    glob(pattern, GLOB_BRACE, NULL, &found);

    for (size_t i = 0; i < found.gl_pathc; i++) {
        owned_buffer struct buffer text = { 0 };
        struct error ignored;
        file_load(AT_FDCWD, found.gl_pathv[i], &text, &ignored);
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
            take_urls(into, strsep(&line, "#"), NULL, NULL);
    }
    globfree(&found);
}

static void find_apt_authorities(struct registries *into)
{
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant
    FILE *dump = popen("apt-config dump Acquire::https 2>/dev/null", "re");
    owned_mem char *line = NULL;
    for (size_t size = 0; dump && getline(&line, &size, dump) > 0;)
        add_ca_file(into, text_after_nocase(strcasestr(line, "::CAInfo \""), "::CAInfo \""));
    if (dump)
        pclose(dump);
}

void registries_find(const char *image_root, struct registries *into)
{
    *into = (struct registries){ json_array(), json_array() };
    json_auto_t *defaults = json_object();
    owned_mem char *path = xformat("%s/etc/hutch/registries", image_root);
    read_settings(defaults, (const char *[]){ path }, 1);

    find_pip(defaults, into);
    find_npm(defaults, into);
    find_apt_sources("", into);
    find_apt_sources(image_root, into);
    find_apt_authorities(into);
}
