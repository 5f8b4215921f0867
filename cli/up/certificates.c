#include "cli/up/certificates.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>

#include "cli/up/nginx.h"
#include "lib/io.h"
#include "lib/layout.h"

int certificates_find_ca(const char *certificate_path, const char *key_path, const char *title,
                         struct keypair *ca, struct error *err)
{
    if (access(certificate_path, F_OK) == 0) {
        if (keypair_load(certificate_path, key_path, ca, err) == 0)
            return 0;
        return error_set(err, EINVAL,
                         "the %s is damaged (%s); delete %s in the state folder to get a new one",
                         title, err->text, certificate_path + sizeof(STATE_DIR));
    }

    if (keypair_issue(ca, ca, title, err) < 0 ||
        file_store(key_path, ca->key_pem.data, 0600, err) < 0)
        return error_result(err);
    return file_store(certificate_path, ca->certificate_pem.data, 0644, err);
}

static void add_name(struct buffer *names, const char *host)
{
    owned_mem char *bare =
        xstrndup(host + (host[0] == '['), strcspn(host, "]%") - (host[0] == '['));
    struct in6_addr ignored;

    if (inet_pton(strchr(bare, ':') ? AF_INET6 : AF_INET, bare, &ignored) == 1)
        buffer_printf(names, ",IP:%s", bare);
    else if (host_name_valid(bare))
        buffer_printf(names, ",DNS:%s", bare);
}

static void add_interface_addresses(struct buffer *names)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);

    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        char host[NI_MAXHOST];
        if (each->ifa_addr && getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in6), host,
                                          sizeof(host), NULL, 0, NI_NUMERICHOST) == 0)
            add_name(names, host);
    }
    freeifaddrs(interfaces);
}

static void list_names(const struct config *config, const struct port *port, struct buffer *names)
{
    char host_name[HOST_NAME_MAX + 1] = "";
    gethostname(host_name, sizeof(host_name));

    buffer_add_text(names, "DNS:localhost,IP:127.0.0.1,IP:::1,DNS:*." LOCAL_PREVIEW_DOMAIN);
    if (json_get_text(config->values, "preview-domain"))
        buffer_printf(names, ",DNS:*.%s", json_get_text(config->values, "preview-domain"));
    add_name(names, host_name);
    if (config->public_host)
        add_name(names, config->public_host);
    if (port->any)
        add_interface_addresses(names);
    else
        add_name(names, port->host);
}

static int install_client_ca(const char *path, struct error *err)
{
    owned_buffer struct buffer pem = { 0 };
    if (!path)
        return 0;
    if (file_load(AT_FDCWD, path, &pem, err) < 0)
        return error_prefix(err, "--tls-client-ca");
    if (!strstr(buffer_text(&pem), "-----BEGIN CERTIFICATE-----"))
        return error_set(err, EINVAL, "--tls-client-ca must be a certificate in PEM format");
    return nginx_store("client-ca.crt", pem.data, err);
}

int certificates_install(const struct config *config, const struct port *port, struct error *err)
{
    owned_keypair struct keypair server = { 0 };
    owned_keypair struct keypair ca = { 0 };
    owned_buffer struct buffer names = { 0 };

    const char *own = json_get_text(config->values, "tls-cert");
    if (own && keypair_load(own, json_get_text(config->values, "tls-key"), &server, err) < 0)
        return error_prefix(err, "check --tls-cert and --tls-key");

    list_names(config, port, &names);
    if (!own && (certificates_find_ca(STATE_DIR "/" CA_FILE_NAME, SECRETS_DIR "/ca.key", "local CA",
                                      &ca, err) < 0 ||
                 keypair_issue(&server, &ca, names.data, err) < 0))
        return error_result(err);
    if (install_client_ca(json_get_text(config->values, "tls-client-ca"), err) < 0 ||
        nginx_store("server.key", server.key_pem.data, err) < 0)
        return error_result(err);
    return nginx_store("server.crt", server.certificate_pem.data, err);
}
