#include "config/checks.h"

#include <string.h>

#include "base/path.h"
#include "config/capabilities.h"
#include "config/secrets.h"
#include "wire/attach.h"
#include "wire/gateway.h"

/* The number is limited because a runtime rereads the whole mount table for each mount that it
 * makes. */
enum { MOUNTS_MAX = 256 };
/* Each entry becomes rules of the fence, which all have to fit in one netlink message. */
enum { ALLOWED_PRIVATE_MAX = 128 };

int hutch__fail_without_guest(const char *feature, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EUNSUPPORTED,
                       "%s needs hutch's guest, and this sandbox is reached by the transport "
                       "'exec'; leave `transport` unset, and run `hutch doctor` if it is",
                       feature);
}

/* Returns the key of an option that would bypass the gateway or would need a network, or NULL if
 * none is set. */
static const char *conflict_with_allowed_hosts(const struct hutch__spec *spec)
{
    if (spec->written.network)
        return "network";
    if (spec->network.port_count)
        return "publishedPorts";
    if (spec->ssh)
        return "ssh";
    if (spec->network.dns_servers.count)
        return "dns";
    return spec->network.dns_search.count ? "dnsSearch" : NULL;
}

static int check_allowed_hosts(const struct hutch__spec *spec, hutch_error **err)
{
    const struct hutch__text_list *hosts = &spec->network.allowed_hosts;
    if (!hosts->count && hutch__spec_was_given(spec, hosts))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'allowHosts' is an empty list; to allow no host, set `network` "
                           "to none instead");
    const char *other = conflict_with_allowed_hosts(spec);
    if (hosts->count && other)
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'allowHosts' gives the sandbox a gateway and no network, so it "
                           "cannot go with '%s'; remove one of them",
                           other);
    return 0;
}

static int check_allowed_private(const struct hutch__network_spec *network, hutch_error **err)
{
    if (network->allowed_private.count > ALLOWED_PRIVATE_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "option 'allowPrivate' takes at most %d entries; give wider ranges",
                           ALLOWED_PRIVATE_MAX);
    if (!network->allowed_private.count || network->allowed_hosts.count)
        return 0;
    if (network->kind == HUTCH_NETWORK_KIND_NONE)
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'allowPrivate' cannot go with the network 'none', which reaches "
                           "nothing; remove it, or set `network` to default");
    if (network->kind == HUTCH_NETWORK_KIND_HOST && !network->allows_all_private)
        return hutch__fail(err, HUTCH_EINVALID,
                           "option 'allowPrivate' cannot limit the network 'host', which reaches "
                           "all that the host does; remove one of them");
    return 0;
}

int hutch__spec_check_guest_features(const struct hutch__spec *spec, hutch_error **err)
{
    HUTCH_TRY(check_allowed_hosts(spec, err));
    HUTCH_TRY(check_allowed_private(&spec->network, err));
    HUTCH_TRY(hutch__secrets_check(spec, err));
    if (spec->idle_timeout_ms && !spec->init)
        return hutch__fail(err, HUTCH_EUNSUPPORTED,
                           "option 'idleTimeout' needs `init`, without which a container cannot "
                           "stop itself; remove one of them");
    if (spec->wants_exec_transport)
        return hutch__spec_check_without_guest(spec, spec->idle_timeout_ms, err);
    return 0;
}

int hutch__spec_check_without_guest(const struct hutch__spec *spec, uint64_t idle_timeout_ms,
                                    hutch_error **err)
{
    if (spec->network.allowed_hosts.count)
        return hutch__fail_without_guest("option 'allowHosts'", err);
    if (spec->secrets.host_count)
        return hutch__fail_without_guest("option 'secrets'", err);
    if (idle_timeout_ms)
        return hutch__fail_without_guest("option 'idleTimeout'", err);
    return 0;
}

bool hutch__is_reserved_target(const char *path)
{
    static const char *const trees[] = { HUTCH_GUEST_MOUNT, HUTCH_TRUST_MOUNT, "/proc", "/sys" };
    for (size_t i = 0; i < HUTCH_COUNT(trees); i++)
        if (hutch__path_within(path, trees[i]))
            return true;
    if (hutch__path_within(path, "/dev"))
        return !hutch__path_within(path, "/dev/shm");
    return strcmp(path, "/") == 0;
}

/* `used_targets` is the set of the targets of the earlier mounts. */
static int check_mount(const struct hutch__mount *mount, json_t *used_targets, hutch_error **err)
{
    if (mount->kind == HUTCH_MOUNT_OTHER)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "option 'mounts': '%.300s' cannot be used; %s", mount->text,
                                   mount->problem);
    if (mount->kind == HUTCH_MOUNT_REVIEW && mount->read_only)
        return hutch__fail_because(err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
                                   "option 'reviewVolumes': a read-only volume has nothing to "
                                   "review; remove ':ro', or use `volumes`");
    if (hutch__is_reserved_target(mount->target))
        return hutch__fail_because(
            err, HUTCH_EINVALID, HUTCH_REASON_BAD_OPTION_VALUE,
            "option '%s': the container itself needs '%s'; choose another path inside",
            mount->option, mount->target);
    if (json_object_get(used_targets, mount->target))
        return hutch__fail(err, HUTCH_EINVALID,
                           "option '%s': two mounts have the path '%s' inside; keep one",
                           mount->option, mount->target);
    return json_object_set(used_targets, mount->target, json_true()) < 0 ? hutch__fail_memory(err)
                                                                         : 0;
}

int hutch__spec_check_mounts(const struct hutch__spec *spec, bool parses_mounts, hutch_error **err)
{
    json_auto_t *used_targets = json_object();
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct hutch__mount *mount = &spec->mounts.items[i];
        /* An engine that makes its mounts itself has no program that could keep a volume. */
        if (parses_mounts && mount->kind == HUTCH_MOUNT_NAMED)
            return hutch__fail(
                err, HUTCH_EUNSUPPORTED,
                "option 'volumes': '%s' is a named volume, and this engine has none; "
                "for a host directory write './%s'",
                mount->name, mount->name);
        if (parses_mounts || !mount->text)
            HUTCH_TRY(check_mount(mount, used_targets, err));
    }
    return 0;
}

static int refuse(const char *engine_name, const char *key, const char *why, hutch_error **err)
{
    return hutch__fail(err, HUTCH_EUNSUPPORTED, "the %s engine cannot honour option '%s': %s",
                       engine_name, key, why);
}

/* A setuid program gains only the capabilities that the sandbox has, and sudo and su need these two
 * to change the user. */
static int check_sudo(const struct hutch__spec *spec, const char *engine_name, hutch_error **err)
{
    const struct hutch__capability_set *added = &spec->added_capabilities;
    const struct hutch__capability_set *dropped = &spec->dropped_capabilities;
    uint64_t needed = hutch__capability_bits("SETUID") | hutch__capability_bits("SETGID");
    if (dropped->bits & needed)
        return refuse(engine_name, "sudo",
                      "it needs the capabilities SETUID and SETGID; remove those from `capDrop`",
                      err);
    if (dropped->has_all && !added->has_all && (added->bits & needed) != needed)
        return refuse(engine_name, "sudo",
                      "it needs the capabilities SETUID and SETGID, and `capDrop` has ALL; remove "
                      "that, or give those two in `capAdd`",
                      err);
    return 0;
}

int hutch__spec_check_creation(const struct hutch__spec *spec, const char *engine_name,
                               hutch_error **err)
{
    if (spec->mounts.count > MOUNTS_MAX)
        return hutch__fail(err, HUTCH_ELIMIT,
                           "`volumes`, `reviewVolumes`, `tmpfs` and `mounts` have %zu entries "
                           "together, and a sandbox takes at most %d; mount a parent directory "
                           "in the place of several",
                           spec->mounts.count, MOUNTS_MAX);
    const struct hutch__network_spec *network = &spec->network;
    bool has_no_network = network->kind == HUTCH_NETWORK_KIND_NONE;
    if (network->port_count && (has_no_network || network->kind == HUTCH_NETWORK_KIND_HOST))
        return refuse(engine_name, "publishedPorts",
                      "the sandbox has no network of its own; remove this or `network`", err);
    bool sets_dns = network->dns_servers.count || network->dns_search.count;
    if (sets_dns && network->no_dns)
        return refuse(engine_name, "noDns", "it contradicts `dns` and `dnsSearch`; remove one side",
                      err);
    if (sets_dns && has_no_network)
        return refuse(engine_name, "dns", "the sandbox has no network; remove this or `network`",
                      err);
    if (spec->platform.text && (spec->written.arch || spec->written.os))
        return refuse(engine_name, "platform", "it would win over `arch` and `os`; remove one side",
                      err);
    return spec->sudo ? check_sudo(spec, engine_name, err) : 0;
}
