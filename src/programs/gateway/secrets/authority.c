#include "programs/gateway/secrets/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "base/file.h"

/* A certificate begins a week ago, since the clock of a virtual machine lags after a sleep. */
enum { BACKDATED_DAYS = 7, AUTHORITY_DAYS = 3650, SERVER_DAYS = 90 };

struct extension {
    int id;
    const char *value;
};

void authority_clear(struct authority *authority)
{
    EVP_PKEY_free(HUTCH_TAKE(authority->key));
    X509_free(HUTCH_TAKE(authority->certificate));
}

bool authority_load(const char *path, struct authority *out)
{
    BIO *file = BIO_new_file(path, "r");
    if (!file)
        return false;
    out->key = PEM_read_bio_PrivateKey(file, NULL, NULL, NULL);
    out->certificate = PEM_read_bio_X509(file, NULL, NULL, NULL);
    BIO_free(file);
    if (!out->key || !out->certificate)
        authority_clear(out);
    return out->key != NULL;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context = { 0 };
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    for (; extensions->value; extensions++) {
        X509_EXTENSION *extension =
            X509V3_EXT_conf_nid(NULL, &context, extensions->id, extensions->value);
        bool is_added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
        if (!is_added)
            return false;
    }
    return true;
}

/* An authority that has no certificate yet signs its own. `extensions` ends with a NULL value. */
static X509 *sign(const struct authority *authority, const char *name, EVP_PKEY *key, int days,
                  const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;
    uint64_t serial;
    if (certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
        X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)name, -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_set_pubkey(certificate, key) && add_extensions(certificate, issuer, extensions) &&
        X509_sign(certificate, authority->key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

bool authority_create(const char *path, struct authority *out)
{
    /* A strict verifier, such as Python's, requires the key usage and the key identifiers. */
    static const struct extension extensions[] = {
        { NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
        { NID_key_usage, "critical,keyCertSign,cRLSign" },
        { NID_subject_key_identifier, "hash" },
        { 0 },
    };
    out->key = EVP_EC_gen("P-256");
    if (out->key)
        out->certificate =
            sign(out, "hutch sandbox authority", out->key, AUTHORITY_DAYS, extensions);
    BIO *text = BIO_new(BIO_s_mem());
    bool is_saved = false;
    if (text && out->certificate &&
        PEM_write_bio_PrivateKey(text, out->key, NULL, NULL, 0, NULL, NULL) &&
        PEM_write_bio_X509(text, out->certificate)) {
        char *bytes;
        size_t length = (size_t)BIO_get_mem_data(text, &bytes);
        is_saved = hutch__file_replace(path, bytes, length, 0600, NULL) == 0;
    }
    BIO_free(text);
    return is_saved;
}

X509 *authority_issue(const struct authority *authority, const struct hutch__host *host,
                      EVP_PKEY *key)
{
    /* The gateway cannot tell by which of its names a client knows the loopback. */
    char names[sizeof("DNS:") + HUTCH_HOST_NAME_SIZE] = "DNS:localhost,IP:127.0.0.1,IP:::1";
    if (!hutch__host_matches(&(struct hutch__host){ .name = "localhost" }, host))
        snprintf(names, sizeof(names), "%s:%s", host->is_address ? "IP" : "DNS", host->name);
    const struct extension extensions[] = {
        { NID_basic_constraints, "critical,CA:FALSE" },
        { NID_key_usage, "critical,digitalSignature" },
        { NID_ext_key_usage, "serverAuth" },
        { NID_subject_key_identifier, "hash" },
        { NID_authority_key_identifier, "keyid:always" },
        { NID_subject_alt_name, names },
        { 0 },
    };
    return sign(authority, "hutch gateway", key, SERVER_DAYS, extensions);
}
