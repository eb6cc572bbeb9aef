#include "programs/gateway/secrets/trust_files.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "programs/gateway/secrets/authority.h"
#include "wire/gateway.h"

#define BUNDLE_INSIDE HUTCH_TRUST_MOUNT "/" HUTCH_TRUST_BUNDLE_FILE

/* The same certificates in two forms. */
struct bundle {
    BIO *pem;
    struct hutch__buf java_entries;
    uint32_t count;
    bool failed;
};

static void bundle_clear(struct bundle *bundle)
{
    BIO_free(bundle->pem);
    hutch__buf_clear(&bundle->java_entries);
}

/* The npm package carries an OpenSSL that was built on another distribution, whose own path may not
 * exist here. */
const char *system_roots_file(void)
{
    const char *const paths[] = { X509_get_default_cert_file(),
                                  "/etc/ssl/certs/ca-certificates.crt",
                                  "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                  "/etc/ssl/cert.pem" };
    for (size_t i = 0; i < HUTCH_COUNT(paths); i++)
        if (access(paths[i], R_OK) == 0)
            return paths[i];
    return NULL;
}

static void append_u32(struct hutch__buf *out, uint32_t value)
{
    hutch__buf_append(out, &(uint32_t){ htonl(value) }, 4);
}

static void append_java_string(struct hutch__buf *out, const char *text)
{
    hutch__buf_append(out, &(uint16_t){ htons((uint16_t)strlen(text)) }, 2);
    hutch__buf_append(out, text, strlen(text));
}

/* Java reads no PEM file, and OpenSSL 3.0 cannot mark a PKCS#12 entry as trusted. An entry of the
 * older format JKS is a kind, an alias, a date of eight bytes, a type and the certificate. */
static void add_certificate(struct bundle *bundle, const unsigned char *der, long length)
{
    enum { TRUSTED_CERTIFICATE = 2 };
    if (PEM_write_bio(bundle->pem, PEM_STRING_X509, "", der, length) <= 0)
        bundle->failed = true;
    char alias[sizeof("root-4294967295")];
    snprintf(alias, sizeof(alias), "root-%u", bundle->count++);
    append_u32(&bundle->java_entries, TRUSTED_CERTIFICATE);
    append_java_string(&bundle->java_entries, alias);
    hutch__buf_append(&bundle->java_entries, (char[8]){ 0 }, 8);
    append_java_string(&bundle->java_entries, "X.509");
    append_u32(&bundle->java_entries, (uint32_t)length);
    hutch__buf_append(&bundle->java_entries, der, (size_t)length);
}

/* Only certificates are copied, so a private key in the same file stays on the host. */
static void add_roots(struct bundle *bundle, const char *path)
{
    BIO *file = path ? BIO_new_file(path, "r") : NULL;
    unsigned char *der;
    long length;
    while (file && PEM_bytes_read_bio(&der, &length, NULL, PEM_STRING_X509, file, NULL, NULL)) {
        add_certificate(bundle, der, length);
        OPENSSL_free(der);
    }
    BIO_free(file);
}

static int save(const char *directory, const char *name, const char *bytes, size_t length,
                hutch_error **err)
{
    return hutch__file_replace(hutch__path("%s/%s", directory, name).text, bytes, length, 0644,
                               err);
}

static int save_pem(const struct bundle *bundle, const char *directory, const char *name,
                    hutch_error **err)
{
    char *bytes;
    size_t length = (size_t)BIO_get_mem_data(bundle->pem, &bytes);
    return bundle->failed ? hutch__fail_memory(err) : save(directory, name, bytes, length, err);
}

/* The store ends with a SHA-1 digest of its password in UTF-16, a fixed phrase and its content. The
 * password is Java's usual one. */
static int save_java_store(const struct bundle *bundle, const char *directory, hutch_error **err)
{
    static const char digest_prefix[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    enum { VERSION = 2 };
    HUTCH_AUTO_BUF struct hutch__buf store = { 0 };
    hutch__buf_append(&store, digest_prefix, sizeof(digest_prefix) - 1);
    append_u32(&store, 0xfeedfeed);
    append_u32(&store, VERSION);
    append_u32(&store, bundle->count);
    hutch__buf_append(&store, bundle->java_entries.data, bundle->java_entries.length);
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((unsigned char *)store.data, store.length, digest);
    hutch__buf_append(&store, digest, sizeof(digest));
    if (store.failed || bundle->java_entries.failed)
        return hutch__fail_memory(err);
    hutch__buf_consume(&store, sizeof(digest_prefix) - 1);
    return save(directory, HUTCH_TRUST_JAVA_FILE, store.data, store.length, err);
}

static int write_files(const char *key_path, const char *directory, const char *more_roots,
                       hutch_error **err)
{
    static const char apt[] = "Acquire::https::CaInfo \"" BUNDLE_INSIDE "\";\n";
    static const char wget[] = "ca_certificate = " BUNDLE_INSIDE "\n";
    HUTCH_CLEANUP(authority_clear) struct authority authority = { 0 };
    if (!authority_load(key_path, &authority) && !authority_create(key_path, &authority))
        return hutch__fail_errno(err, "cannot make the certificate authority '%s'", key_path);
    HUTCH_TRY(hutch__directory_make(directory, 0755, err));

    HUTCH_CLEANUP(bundle_clear) struct bundle bundle = { .pem = BIO_new(BIO_s_mem()) };
    unsigned char *der = NULL;
    int length = bundle.pem ? i2d_X509(authority.certificate, &der) : 0;
    if (length <= 0)
        return hutch__fail_memory(err);
    add_certificate(&bundle, der, length);
    OPENSSL_free(der);
    HUTCH_TRY(save_pem(&bundle, directory, HUTCH_TRUST_CA_FILE, err));
    add_roots(&bundle, system_roots_file());
    add_roots(&bundle, more_roots);
    HUTCH_TRY(save_pem(&bundle, directory, HUTCH_TRUST_BUNDLE_FILE, err));
    HUTCH_TRY(save_java_store(&bundle, directory, err));
    HUTCH_TRY(save(directory, HUTCH_TRUST_APT_FILE, apt, strlen(apt), err));
    return save(directory, HUTCH_TRUST_WGET_FILE, wget, strlen(wget), err);
}

int trust_files_write(const char *key_path, const char *directory, const char *more_roots)
{
    HUTCH_AUTO(hutch_error) error = NULL;
    if (write_files(key_path, directory, more_roots, &error) == 0)
        return 0;
    fprintf(stderr, "%s\n", hutch_error_message(error));
    return 1;
}
