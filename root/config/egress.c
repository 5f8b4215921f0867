#include "root/config/egress.h"

#include <ctype.h>
#include <glob.h>

#include "lib/io.h"
#include "lib/text.h"
#include "proto/guest.h"
#include "proto/network.h"
#include "proto/services.h"
#include "root/config/certificates.h"
#include "root/config/registries.h"

#define SYSTEM_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define BUNDLE GUEST_EGRESS_DIR "/ca.pem"
#define EXTRA_BUNDLE GUEST_EGRESS_DIR "/extra-ca.pem" /* without the public CAs */

static const char *const variables[][2] = {
    { "SSL_CERT_FILE", BUNDLE },
    { "CURL_CA_BUNDLE", BUNDLE },
    { "GIT_SSL_CAINFO", BUNDLE },
    { "REQUESTS_CA_BUNDLE", BUNDLE },
    { "NODE_EXTRA_CA_CERTS", EXTRA_BUNDLE },
    { "DENO_CERT", EXTRA_BUNDLE },
    { "NODE_USE_ENV_PROXY", "1" },
    /* These are the lowest layer of each tool's settings, so a project's own still win. */
    { "XDG_CONFIG_DIRS", "/etc/xdg:" GUEST_EGRESS_DIR },
    { "NPM_CONFIG_GLOBALCONFIG", GUEST_EGRESS_DIR "/npmrc" },
    { "APT_CONFIG", GUEST_EGRESS_DIR "/apt.conf" },
};

/* Adds the base64 of each certificate as a key of `set`. Nothing else in the file is taken. */
static void add_certificates(const char *pem, json_t *set)
{
    const char *last = pem + strlen(pem);
    while ((pem = memmem(pem, last - pem, PEM_BEGIN, strlen(PEM_BEGIN)))) {
        pem += strlen(PEM_BEGIN);
        const char *end = memmem(pem, last - pem, PEM_END, strlen(PEM_END));
        if (!end)
            return;

        owned_mem char *digits = xzalloc(end - pem + 1);
        for (char *next = digits; pem < end; pem++) {
            if (!isspace((unsigned char)*pem))
                *next++ = *pem;
        }
        json_object_set_new(set, digits, json_true());
    }
}

static int load_certificates(const char *path, json_t *set, struct error *err)
{
    owned_buffer struct buffer pem = { 0 };
    if (file_load(AT_FDCWD, path, &pem, err) < 0)
        return error_result(err);
    add_certificates(buffer_text(&pem), set);
    return strstr(buffer_text(&pem), PEM_BEGIN)
               ? 0
               : error_set(err, EINVAL, "%s holds no certificate in PEM format", path);
}

static void add_as_pem(json_t *set, struct buffer *into)
{
    const char *digits;
    json_t *value;
    json_object_foreach (set, digits, value) {
        buffer_add_text(into, PEM_BEGIN "\n");
        for (size_t at = 0, size = strlen(digits); at < size; at += 64)
            buffer_printf(into, "%.64s\n", digits + at);
        buffer_add_text(into, PEM_END "\n");
    }
}

/* Those that someone added on the host. The public ones come from the image, whose list is newer.
 */
static void find_host_authorities(const struct registries *registries, json_t *extra)
{
    struct error ignored;
    load_certificates(SYSTEM_BUNDLE, extra, &ignored);
    load_certificates(getenv("SSL_CERT_FILE") ?: "", extra, &ignored);
    for (size_t i = 0; i < json_array_size(registries->ca_files); i++)
        load_certificates(json_text(json_array_get(registries->ca_files, i)), extra, &ignored);

    json_auto_t *public = json_object();
    glob_t found = { 0 };
    glob("/usr/share/ca-certificates/mozilla/*.crt", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        load_certificates(found.gl_pathv[i], public, &ignored);
    globfree(&found);

    const char *digits;
    json_t *value;
    json_object_foreach (public, digits, value)
        json_object_del(extra, digits);
}

static void add_json(struct planner *planner, const char *name, const json_t *value)
{
    owned_mem char *text = json_dumps(value, JSON_INDENT(2));
    planner_add(planner, text, EGRESS_DIR "/%s", name);
}

static void add_authorities(struct planner *planner, const char *image_root, json_t *extra)
{
    struct error ignored;
    owned_mem char *path = xformat("%s" SYSTEM_BUNDLE, image_root);
    owned_buffer struct buffer all = { 0 };
    if (file_load(AT_FDCWD, path, &all, &ignored) < 0) /* a build may have no default image */
        file_load(AT_FDCWD, SYSTEM_BUNDLE, &all, &ignored);
    size_t public_size = all.size;
    add_as_pem(extra, &all);

    json_auto_t *policies = json_pack("{s[]}", "CACertificates");
    const char *digits;
    json_t *value;
    json_object_foreach (extra, digits, value)
        json_array_append_new(json_object_get(policies, "CACertificates"), json_string(digits));

    planner_add(planner, all.data, EGRESS_DIR "/ca.pem");
    planner_add(planner, all.data + public_size, EGRESS_DIR "/extra-ca.pem");
    add_json(planner, "chromium.json", policies);
}

static void add_tools_settings(struct planner *planner, const struct registries *registries)
{
    static const char *const proxied[] = { "http_proxy", "https_proxy", "HTTP_PROXY",
                                           "HTTPS_PROXY" };
    const char *direct = "localhost,.localhost,sandbox,127.0.0.1,0.0.0.0,::1";

    json_auto_t *env = json_pack("{ss ss}", "no_proxy", direct, "NO_PROXY", direct);
    for (size_t i = 0; i < COUNT_OF(proxied); i++)
        json_object_set_new(env, proxied[i], json_sprintf("http://127.0.0.1:%d", GUEST_PROXY_PORT));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        json_set_text(env, variables[i][0], variables[i][1]);

    planner_add(planner, buffer_text(&registries->pip_conf), EGRESS_DIR "/pip/pip.conf");
    planner_add(planner, buffer_text(&registries->uv_toml), EGRESS_DIR "/uv/uv.toml");
    planner_add(planner, buffer_text(&registries->npmrc), EGRESS_DIR "/npmrc");
    planner_add(planner, "Acquire::https::CAInfo \"" BUNDLE "\";\n", EGRESS_DIR "/apt.conf");
    add_json(planner, "env.json", env);
}

static void set_registries(struct planner *planner, json_t *hosts)
{
    planner->settings.registries = planner_keep(planner, json_incref(hosts));
    planner->settings.packages = planner_keep(planner, json_array());

    const char *name;
    json_t *registry;
    json_object_foreach (hosts, name, registry)
        json_array_append_new(planner->settings.packages, json_string(name));
}

int egress_plan(struct planner *planner, struct error *err)
{
    const struct planner *earlier = planner->earlier;
    json_t *own = planner->notes.egress_ca = planner_keep(planner, json_object());
    if (planner->config.egress_ca && load_certificates(planner->config.egress_ca, own, err) < 0)
        return error_prefix(err, "--egress-ca");
    if (earlier)
        set_registries(planner, earlier->settings.registries);
    if (earlier && json_equal(earlier->notes.egress_ca, own))
        return 0;

    owned_keypair struct keypair ca = { 0 };
    if (certificates_find_ca(planner, SECRETS_DIR "/proxy-ca.crt", SECRETS_DIR "/proxy-ca.key",
                             "proxy CA", &ca, err) < 0)
        return error_result(err);

    owned_mem char *image_root = xformat("%s/default/rootfs", planner->config.image_dir);
    owned_by(registries_free) struct registries registries = { 0 };
    json_auto_t *extra = json_object();
    registries_find(image_root, &registries);
    find_host_authorities(&registries, extra);
    add_certificates(ca.certificate_pem.data, extra);
    json_object_update(extra, own);
    add_authorities(planner, image_root, extra);
    if (earlier)
        return 0;

    planner_add(planner, ca.certificate_pem.data, PROXY_CA_CERTIFICATE);
    planner_add(planner, ca.key_pem.data, PROXY_CA_KEY);
    set_registries(planner, registries.hosts);
    add_tools_settings(planner, &registries);
    return 0;
}

int egress_plan_for_build(struct planner *planner, struct error *err)
{
    json_auto_t *policy = NULL;
    if (egress_plan(planner, err) < 0 ||
        policy_of_words(json_object_get(planner_options(planner), "allow"), &policy, err) < 0)
        return error_result(err);

    /* One file is the policy of both the sandbox and its tenant. */
    json_auto_t *permissions =
        json_pack("{ss sb so}", "tenantId", BUILD_POLICY, "isBuild", true, "network",
                  policy_expand(policy, planner->settings.registries));
    owned_mem char *text = json_dumps(permissions, 0);
    planner_add(planner, text, POLICY_DIR "/" BUILD_POLICY);
    return 0;
}
