/* Stands in for libgit2's network code, which this program never uses. libgit2 starts that code in
 * any case, and parsing the system's certificates then takes longer than all else in a diff. */

/* A shared libgit2 on Linux finds these functions before those of the libraries that it loads. */
#define REPLACED(name, success)                                                                    \
    __attribute__((visibility("default"))) int name(void)                                          \
    {                                                                                              \
        return success;                                                                            \
    }

REPLACED(libssh2_init, 0)
REPLACED(mbedtls_x509_crt_parse_file, 0)
REPLACED(mbedtls_x509_crt_parse_path, 0)
REPLACED(SSL_CTX_set_default_verify_paths, 1)

/* A static libgit2 is linked with --wrap for these names (see cmake/git.cmake). That leaves the
 * network code out altogether, along with the libraries that it needs, some of which have no static
 * build. */
#define WRAPPED(name, result)                                                                      \
    int __wrap_##name(void)                                                                        \
    {                                                                                              \
        return result;                                                                             \
    }

WRAPPED(git_mbedtls_stream_global_init, 0)
WRAPPED(git_openssl_stream_global_init, 0)
WRAPPED(git_transport_ssh_global_init, 0)
WRAPPED(git_transport_ssh_libssh2_global_init, 0)
WRAPPED(git_mbedtls__set_cert_location, -1)
WRAPPED(git_openssl__set_cert_location, -1)
WRAPPED(git_transport_new, -1)
