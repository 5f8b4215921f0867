#include "cli/up/certificates.h"

#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "cli/up/nginx.h"
#include "lib/io.h"
#include "lib/layout.h"
#include "lib/random.h"

#define CA_CERTIFICATE STATE_DIR "/" CA_FILE_NAME
#define CA_KEY SECRETS_DIR "/ca.key"
#define CA_DAYS 7300
#define SERVER_DAYS 820 /* Apple's systems refuse more than 825 */

/* A certificate and its key, as PEM and parsed. */
struct identity {
    struct buffer certificate_pem, key_pem;
    X509 *certificate;
    EVP_PKEY *key;
};

static void identity_free(struct identity *identity)
{
    buffer_free(&identity->certificate_pem);
    buffer_free(&identity->key_pem);
    X509_free(identity->certificate);
    EVP_PKEY_free(identity->key);
}
#define owned_identity owned_by(identity_free)

static void drop_bio(BIO **bio)
{
    BIO_free(*bio);
}
#define owned_bio owned_by(drop_bio)

static int load(const char *certificate_path, const char *key_path, struct identity *into,
                struct error *err)
{
    if (file_load(AT_FDCWD, certificate_path, &into->certificate_pem, err) < 0 ||
        file_load(AT_FDCWD, key_path, &into->key_pem, err) < 0)
        return error_result(err);

    owned_bio BIO *certificate = BIO_new_mem_buf(buffer_text(&into->certificate_pem), -1);
    owned_bio BIO *key = BIO_new_mem_buf(buffer_text(&into->key_pem), -1);
    into->certificate = PEM_read_bio_X509(certificate, NULL, NULL, NULL);
    into->key = PEM_read_bio_PrivateKey(key, NULL, NULL, "");

    if (!into->certificate)
        return error_set(err, EINVAL, "the certificate is not in PEM format");
    if (!into->key)
        return error_set(err, EINVAL, "the key is not in PEM format, or has a passphrase");
    if (!X509_check_private_key(into->certificate, into->key))
        return error_set(err, EINVAL, "the key does not belong to the certificate");
    return 0;
}

static void take_pem(BIO *from, struct buffer *into)
{
    char *bytes;
    long size = BIO_get_mem_data(from, &bytes);
    buffer_add(into, bytes, (size_t)size);
}

static bool add_extension(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const char *names)
{
    if (!add_extension(certificate, issuer, NID_subject_key_identifier, "hash"))
        return false;
    if (certificate == issuer)
        return add_extension(certificate, issuer, NID_basic_constraints,
                             "critical,CA:TRUE,pathlen:0") &&
               add_extension(certificate, issuer, NID_key_usage, "critical,keyCertSign");
    return add_extension(certificate, issuer, NID_authority_key_identifier, "keyid") &&
           add_extension(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
           add_extension(certificate, issuer, NID_ext_key_usage, "serverAuth") &&
           add_extension(certificate, issuer, NID_subject_alt_name, names);
}

/* `ca` is `made` itself for the CA, which has no `names`. */
static int issue(struct identity *made, const struct identity *ca, const char *names,
                 struct error *err)
{
    char serial[16];
    random_hex(serial, sizeof(serial));
    owned_mem char *subject = xformat("Hutch %s %.8s", made == ca ? "local CA" : "server", serial);

    X509 *certificate = made->certificate = X509_new();
    made->key = EVP_EC_gen("P-256");
    owned_bio BIO *certificate_pem = BIO_new(BIO_s_mem());
    owned_bio BIO *key_pem = BIO_new(BIO_s_mem());

    bool done =
        certificate && made->key && X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), strtoull(serial, NULL, 16)) &&
        X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), made == ca ? CA_DAYS : SERVER_DAYS, 0,
                         NULL) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (unsigned char *)subject, -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(ca->certificate)) &&
        X509_set_pubkey(certificate, made->key) &&
        add_extensions(certificate, ca->certificate, names) &&
        X509_sign(certificate, ca->key, EVP_sha256()) &&
        PEM_write_bio_X509(certificate_pem, certificate) &&
        PEM_write_bio_PrivateKey(key_pem, made->key, NULL, NULL, 0, NULL, NULL);
    if (!done)
        return error_set(
            err, EIO,
            "OpenSSL could not make a certificate; give your own with --tls-cert and --tls-key");

    take_pem(certificate_pem, &made->certificate_pem);
    take_pem(key_pem, &made->key_pem);
    return 0;
}

static int find_ca(struct identity *ca, struct error *err)
{
    if (access(CA_CERTIFICATE, F_OK) == 0) {
        if (load(CA_CERTIFICATE, CA_KEY, ca, err) == 0)
            return 0;
        return error_set(err, EINVAL,
                         "the local CA is damaged (%s); delete " CA_FILE_NAME
                         " in the state folder to get a new one",
                         err->text);
    }

    if (issue(ca, ca, NULL, err) < 0 || file_store(CA_KEY, ca->key_pem.data, 0600, err) < 0)
        return error_result(err);
    return file_store(CA_CERTIFICATE, ca->certificate_pem.data, 0644, err);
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

    buffer_add_text(names, "DNS:localhost,IP:127.0.0.1,IP:::1");
    add_name(names, host_name);
    if (config->public_host)
        add_name(names, config->public_host);
    if (port->any)
        add_interface_addresses(names);
    else
        add_name(names, port->host);
}

int certificates_install(const struct config *config, const struct port *port, struct error *err)
{
    owned_identity struct identity server = { 0 };
    owned_identity struct identity ca = { 0 };
    owned_buffer struct buffer names = { 0 };

    const char *own = json_get_text(config->values, "tls-cert");
    if (own && load(own, json_get_text(config->values, "tls-key"), &server, err) < 0)
        return error_prefix(err, "check --tls-cert and --tls-key");

    list_names(config, port, &names);
    if (!own && (find_ca(&ca, err) < 0 || issue(&server, &ca, names.data, err) < 0))
        return error_result(err);
    if (nginx_store("server.key", server.key_pem.data, err) < 0)
        return error_result(err);
    return nginx_store("server.crt", server.certificate_pem.data, err);
}
