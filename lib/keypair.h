/* Certificates with their keys, by OpenSSL. */
#pragma once

#include <openssl/x509.h>

#include "lib/buffer.h"
#include "lib/error.h"

struct keypair {
    struct buffer certificate_pem, key_pem;
    X509 *certificate;
    EVP_PKEY *key;
};

void keypair_free(struct keypair *keypair);
#define owned_keypair owned_by(keypair_free)

int keypair_load(const char *certificate_path, const char *key_path, struct keypair *into,
                 struct error *err);
/* For one that has only its two texts. */
int keypair_parse(struct keypair *into, struct error *err);
/* `names` is like "DNS:localhost,IP:::1". For a CA, `ca` is `made` itself and `names` its title. */
int keypair_issue(struct keypair *made, const struct keypair *ca, const char *names,
                  struct error *err);
/* One with which a client can prove who it is, as well as a server. */
int keypair_issue_mutual(struct keypair *made, const struct keypair *ca, const char *names,
                         struct error *err);
