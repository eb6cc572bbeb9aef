/* What the gateway lets its sandbox reach. */
#pragma once

#include "base/json/json.h"
#include "base/net/host.h"

/* One host to which a secret may go. */
struct secret {
    const char *name;
    const char *placeholder;
    struct hutch__host host;
    bool allows_plain_http;
    const char *stand_in; /* the address that the sandbox's /etc/hosts gives the host, or NULL */
};

/* It does not change once it is read. The strings point into `document`. */
struct policy {
    json_t *document;
    struct hutch__host *listed_hosts;
    size_t listed_host_count;
    const char **allowed_private;
    size_t allowed_private_count;
    struct secret *secrets;
    size_t secret_count;
    const json_t *secret_headers;
    const char *log_path;
    const char *key_path;
};

/* `document` is the member "policy" that wire/gateway.h describes. */
bool policy_read(json_t *document, struct policy *out);

/* Whether the sandbox may ask for that host and port. A name's addresses still have to pass
 * policy_allows_address(). */
bool policy_allows_host(const struct policy *policy, const struct hutch__host *host);
/* Whether `address` may be dialled for `host`. */
bool policy_allows_address(const struct policy *policy, const struct hutch__host *host,
                           const struct hutch__range *address);

bool secret_is_for(const struct secret *secret, const struct hutch__host *host);
bool policy_has_secret_for(const struct policy *policy, const struct hutch__host *host);
