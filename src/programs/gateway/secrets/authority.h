/* The sandbox's certificate authority, which vouches for the gateway as each host that has a
 * secret. Only that sandbox trusts it. */
#pragma once

#include <openssl/x509.h>

#include "base/net/host.h"

struct authority {
    EVP_PKEY *key;
    X509 *certificate;
};

void authority_clear(struct authority *authority);
bool authority_load(const char *path, struct authority *out);
/* Makes a new authority, and saves it in a file that only this user can read. */
bool authority_create(const char *path, struct authority *out);
/* Returns a server certificate for `key`, or NULL. */
X509 *authority_issue(const struct authority *authority, const struct hutch__host *host,
                      EVP_PKEY *key);
