/* A spec is a sandbox's options, resolved once into typed values.
 *
 * Options are JSON only in this folder and in storage. All other code reads the fields below, and
 * never looks a value up by its option's name or parses it. Each row of the option table
 * (options.c) names the field that holds its value.
 *
 * A spec never changes once it is made, so threads may share it, and it owns everything that it
 * points to. A string that is not set is NULL, and a number that is not set is 0. */
#pragma once

#include <stdint.h>

#include "base/json/json.h"
#include "base/net/host.h"

#define HUTCH_HOST_IMAGE "host"

enum {
    /* The process limit of a sandbox without `pidsLimit`. It is not the option's default, because a
     * default would change the config hash, and an engine that cannot set the limit would then
     * refuse every sandbox. */
    HUTCH_DEFAULT_PIDS_LIMIT = 8192,
};

struct hutch__text_list {
    const char **items;
    size_t count;
};

/* A variable or a label. A variable's value is NULL in a spec that was read from storage. */
struct hutch__pair {
    const char *name;
    const char *value;
};

struct hutch__pair_list {
    struct hutch__pair *items;
    size_t count;
};

/* Returns NULL if no pair has that name. */
const struct hutch__pair *hutch__pair_find(const struct hutch__pair_list *pairs, const char *name);

struct hutch__image_spec {
    const char *reference;
    bool is_host;    /* the image is "host": this machine's own programs */
    bool is_default; /* with a checkpoint, the default image means "the checkpoint's image" */
};

/* The parts come from `platform` if that is set, and otherwise from `os` and `arch`. */
struct hutch__platform_spec {
    const char *text; /* the value of `platform`, such as "linux/arm/v7" */
    const char *os;
    const char *arch;
    const char *variant;
};

struct hutch__user_spec {
    const char *text;  /* "USER" or "USER:GROUP" */
    const char *name;  /* a name or a number */
    const char *group; /* likewise */
    bool is_caller;    /* the value is "host", which means the caller's ids */
};

enum hutch__mount_kind {
    HUTCH_MOUNT_BIND,
    HUTCH_MOUNT_REVIEW,
    HUTCH_MOUNT_TMPFS,
    HUTCH_MOUNT_NAMED, /* an entry of `volumes` that names a volume which the engine keeps */
    /* An entry of `mounts` that hutch cannot parse. Only `option`, `text` and `problem` are set,
     * and `source` if it seems to name a host path. An engine with its own command line, such as
     * Docker, may still understand it. */
    HUTCH_MOUNT_OTHER,
};

struct hutch__mount {
    enum hutch__mount_kind kind;
    const char *option; /* the key of the option that asked for it, for messages */
    const char *text;   /* an entry of `mounts` as it was written; NULL for the other options */
    const char *source; /* the host path, whose links are not resolved; NULL if there is none */
    const char *name;   /* of a named volume */
    const char *target; /* the path inside, without repeated or trailing slashes */
    bool read_only;
    uint64_t size_bytes; /* of a tmpfs; 0 is the engine's default */
    unsigned mode;       /* of a tmpfs */
    const char *problem; /* why its kind is HUTCH_MOUNT_OTHER */
};

/* In the order `volumes`, `reviewVolumes`, `tmpfs`, `mounts`. */
struct hutch__mount_list {
    struct hutch__mount *items;
    size_t count;
};

/* A single port has first == last. Nothing here checks that first <= last; that is left to the
 * engine. */
struct hutch__port_range {
    unsigned first;
    unsigned last;
};

struct hutch__published_port {
    const char *text;    /* as it was written */
    const char *address; /* without brackets; 127.0.0.1 if none was written */
    bool has_address;    /* whether `text` has the address */
    bool is_ipv6;
    bool is_udp;
    struct hutch__port_range host;
    struct hutch__port_range inside;
};

struct hutch__published_socket {
    const char *host_path;
    const char *inside_path;
};

enum hutch__network_kind {
    HUTCH_NETWORK_KIND_DEFAULT,
    HUTCH_NETWORK_KIND_NONE,
    HUTCH_NETWORK_KIND_HOST,
    HUTCH_NETWORK_KIND_NAMED,
};

/* A sandbox with `allowHosts` has the network "none", and its `env` names the gateway as its
 * proxy. */
struct hutch__network_spec {
    enum hutch__network_kind kind;
    const char *name; /* what the engine is to be told; NULL leaves the choice to the engine */
    struct hutch__text_list allowed_hosts;
    struct hutch__host *listed_hosts; /* the entries of `allowed_hosts`, parsed */
    size_t listed_host_count;
    struct hutch__text_list allowed_private;
    bool allows_all_private;
    struct hutch__published_port *ports;
    size_t port_count;
    struct hutch__published_socket *sockets;
    size_t socket_count;
    struct hutch__text_list dns_servers;
    struct hutch__text_list dns_search;
    bool no_dns;
};

/* One host to which the gateway may send a secret. */
struct hutch__secret_host {
    const char *secret_name;
    struct hutch__host host; /* its port is 443 if none was written */
    bool allows_plain_http;  /* the entry names a port of the host's loopback */
};

struct hutch__secrets_spec {
    struct hutch__secret_host *hosts;
    size_t host_count;
    struct hutch__text_list headers;
    struct hutch__pair_list values; /* only those that this caller has given */
};

struct hutch__limits {
    double cpus;
    uint64_t memory_bytes;
    uint64_t pids;
};

struct hutch__capability_set {
    struct hutch__text_list names; /* as they were written */
    uint64_t bits;                 /* one for each capability that is named, apart from ALL */
    bool has_all;
};

struct hutch__kubernetes_spec {
    const char *namespace_name;
    const char *context;
    const char *storage; /* a quantity such as "10Gi"; NULL if it is unset or "none" */
    bool storage_has_unit;
    bool storage_is_none;
    const char *storage_class;
    const char *runtime_class;
    const char *ephemeral_storage;
    struct hutch__pair_list node_selector;
    struct hutch__text_list tolerations;
    struct hutch__pair_list pod_annotations;
    struct hutch__text_list image_pull_secrets;
};

/* The options that need more work before they become fields of the spec, as they were written. Only
 * this folder reads them. */
struct hutch__written_options {
    const char *network;
    const char *os;
    const char *arch;
    const char *storage;
    struct hutch__pair_list env;
    struct hutch__pair_list volumes;
    struct hutch__pair_list review_volumes;
    struct hutch__text_list tmpfs;
    struct hutch__text_list mounts;
    struct hutch__text_list ports;
    struct hutch__text_list sockets;
    struct hutch__text_list secrets;
};

struct hutch__spec {
    const char *id;
    const char *name;
    const char *engine;    /* from the option, or else from HUTCH_ENGINE */
    const char *transport; /* from the option, or else from HUTCH_TRANSPORT */
    bool wants_exec_transport;

    struct hutch__image_spec image;
    struct hutch__platform_spec platform;
    const char *entrypoint; /* NULL keeps the image's, and "" means none */
    struct hutch__text_list command;
    bool command_is_default; /* it only sleeps, so it needs no working directory and never exits */
    struct hutch__pair_list env;
    struct hutch__pair_list exec_env;
    struct hutch__pair_list labels;
    const char *working_dir;
    struct hutch__user_spec user;
    struct hutch__mount_list mounts;
    struct hutch__network_spec network;
    struct hutch__secrets_spec secrets;
    struct hutch__limits limits;
    struct hutch__capability_set added_capabilities;
    struct hutch__capability_set dropped_capabilities;
    bool sudo;
    bool nested;
    bool read_only_root;
    bool init;
    bool rosetta;
    bool virtualization;
    bool ssh;

    uint64_t timeout_ms;
    uint64_t idle_timeout_ms;
    bool delete_on_destroy;
    const char *instructions;
    const char *checkpoint_name;
    const char *seed_checkpoint_name;

    const char *container_binary;
    const char *runtime;
    struct hutch__kubernetes_spec kubernetes;

    /* The rest is private to this folder. */
    struct hutch__written_options written;
    json_t *options;                  /* with the defaults filled in */
    json_t *given;                    /* only those that the caller set */
    struct hutch__spec_block *blocks; /* the memory from hutch__spec_allocate() */
};

/* Resolves a caller's config, which may be NULL, with the defaults. */
int hutch__spec_new(const hutch_config *config, struct hutch__spec **out, hutch_error **err);
int hutch__spec_copy(const struct hutch__spec *spec, struct hutch__spec **out, hutch_error **err);
void hutch__spec_free(struct hutch__spec *spec);
HUTCH_DEFINE_AUTO(hutch__spec)

/* In hutch__spec_was_given() and hutch__spec_with_*(), `field` selects an option. It points into
 * `spec`, at the field that holds that option's value. */

/* Whether the caller set that option, even to its default. */
bool hutch__spec_was_given(const struct hutch__spec *spec, const void *field);
/* Makes a copy in which that option has another value. NULL or 0 unsets it. */
int hutch__spec_with_text(const struct hutch__spec *spec, const char *const *field,
                          const char *text, struct hutch__spec **out, hutch_error **err);
int hutch__spec_with_number(const struct hutch__spec *spec, const uint64_t *field, uint64_t number,
                            struct hutch__spec **out, hutch_error **err);

/* Whether a new sandbox with this spec may start from a checkpoint. */
static inline bool hutch__spec_names_checkpoint(const struct hutch__spec *spec)
{
    return spec->checkpoint_name || spec->seed_checkpoint_name;
}

static inline bool hutch__spec_has_gateway(const struct hutch__spec *spec)
{
    return spec->network.allowed_hosts.count || spec->secrets.host_count;
}

/* Whether the sandbox has a network of its own, on which private addresses are to be closed. */
static inline bool hutch__network_closes_private(const struct hutch__network_spec *network)
{
    bool is_own =
        network->kind == HUTCH_NETWORK_KIND_DEFAULT || network->kind == HUTCH_NETWORK_KIND_NAMED;
    return is_own && !network->allows_all_private;
}

size_t hutch__spec_count_mounts(const struct hutch__spec *spec, enum hutch__mount_kind kind);
/* Whether two specs have the same options. */
bool hutch__spec_equal(const struct hutch__spec *one, const struct hutch__spec *other);
/* The options as `hutch info` shows them, with null for each environment value. */
json_t *hutch__spec_to_json(const struct hutch__spec *spec);
