#include "engine/embedded/build/enclosure.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "egress/fence.h"
#include "engine/embedded/id_maps.h"
#include "engine/embedded/net/network.h"
#include "engine/embedded/net/resolver.h"
#include "wire/builder.h"
#include "wire/setup.h"
#include "wire/shim.h"

void hutch__enclosure_clear(struct hutch__enclosure *enclosure)
{
    hutch__words_clear(&enclosure->steps);
    hutch__close(&enclosure->builder_end);
    hutch__close(&enclosure->helper_end);
    hutch__close(&enclosure->helper_log);
}

/* Returns the number that the descriptor has in the shim. */
static int pass_fd(struct hutch__enclosure *enclosure, int fd)
{
    enclosure->fds[enclosure->fd_count++] = fd;
    return STDERR_FILENO + (int)enclosure->fd_count;
}

/* A program that sees every id mapped takes that for the host's namespace, and acts as its root. */
static void leave_last_id_out(struct hutch__id_map *map)
{
    if (map->extents[0].count == UINT32_MAX)
        map->extents[0].count--;
}

/* The builder has the ids of a sandbox, so its root is never the host's root. */
static int add_namespaces(struct hutch__words *steps, bool has_own_network, hutch_error **err)
{
    struct hutch__identity identity = hutch__identity_current();
    struct hutch__subordinate_ids ids = { 0 };
    struct hutch__id_maps maps;
    HUTCH_TRY(hutch__identity_find_subordinate_ids(&identity, &ids, err));
    HUTCH_TRY(hutch__id_maps_for_container(&identity, &ids, "", &maps, err));
    leave_last_id_out(&maps.users);
    leave_last_id_out(&maps.groups);
    hutch__words_add(steps, HUTCH_SHIM_MAKE_NAMESPACES);
    hutch__id_maps_write_fields(&maps, steps);
    hutch__words_add(steps, "network=%d", has_own_network);
    hutch__words_add(steps, "first_ping_gid=%" PRIu32, hutch__id_map_first(&maps.groups));
    hutch__words_add(steps, "last_ping_gid=%" PRIu32, hutch__id_map_last(&maps.groups));
    return 0;
}

/* *builder_fd receives the number that the builder's end of the socket has in the shim. */
static int add_network_helper(struct hutch__enclosure *enclosure, const struct hutch__spec *spec,
                              const char *work, int *builder_fd, hutch_error **err)
{
    int ends[2];
    if (hutch__socket_pair(ends) < 0)
        return hutch__fail_errno(err, "cannot make a socket pair");
    enclosure->builder_end = ends[0];
    enclosure->helper_end = ends[1];
    struct hutch__path log = hutch__path("%s/" HUTCH_NETWORK_LOG, work);
    enclosure->helper_log = open(log.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (enclosure->helper_log < 0)
        return hutch__fail_errno(err, "cannot write '%s'", log.text);

    /* The shim needs the helper's descriptors above the numbers that it gives them. */
    do
        *builder_fd = pass_fd(enclosure, enclosure->builder_end);
    while (*builder_fd < HUTCH_NETWORK_FD_NAMESPACE);
    struct hutch__words *steps = &enclosure->steps;
    hutch__words_add(steps, HUTCH_SHIM_START_NETWORK);
    hutch__words_add(steps, "socket_fd=%d", pass_fd(enclosure, enclosure->helper_end));
    hutch__words_add(steps, "log_fd=%d", pass_fd(enclosure, enclosure->helper_log));
    HUTCH_AUTO_WORDS(command);
    hutch__network_write_command(spec, &command);
    hutch__words_extend_with_prefix(steps, "word=", &command);
    return 0;
}

static int add_fence(struct hutch__words *steps, const struct hutch__spec *spec, hutch_error **err)
{
    if (!hutch__spec_needs_fence(spec))
        return 0;
    json_auto_t *manifest = json_pack("{s{}}", "fence");
    if (!manifest)
        return hutch__fail_memory(err);
    HUTCH_AUTO_WORDS(fence);
    HUTCH_TRY(hutch__network_write_fence(&(struct hutch__container){ .manifest = manifest }, spec,
                                         &fence, err));
    hutch__words_add(steps, HUTCH_SHIM_FENCE);
    hutch__words_extend_with_prefix(steps, "word=", &fence);
    return 0;
}

/* buildah gives each step a copy of its own /etc/resolv.conf. */
static int add_resolver(struct hutch__words *steps, const struct hutch__network_spec *network,
                        const char *work, hutch_error **err)
{
    if (network->kind == HUTCH_NETWORK_KIND_NONE || access("/etc/resolv.conf", F_OK) < 0)
        return 0;
    struct hutch__path path = hutch__path("%s/resolv.conf", work);
    HUTCH_TRY(hutch__resolver_write(path.text, network, err));
    hutch__words_add(steps, "resolver=%s", path.text);
    return 0;
}

int hutch__enclosure_plan(struct hutch__enclosure *enclosure, const struct hutch__call *call,
                          const char *work, bool has_network, hutch_error **err)
{
    /* A build publishes no port. */
    struct hutch__spec spec = *call->spec;
    spec.network.port_count = 0;
    if (!has_network)
        spec.network = (struct hutch__network_spec){ .kind = HUTCH_NETWORK_KIND_NONE };

    struct hutch__words *steps = &enclosure->steps;
    HUTCH_TRY(add_namespaces(steps, spec.network.kind != HUTCH_NETWORK_KIND_HOST, err));
    int builder_fd = -1;
    if (spec.network.kind == HUTCH_NETWORK_KIND_DEFAULT) {
        HUTCH_TRY(add_network_helper(enclosure, &spec, work, &builder_fd, err));
        HUTCH_TRY(add_fence(steps, &spec, err));
    } else if (spec.network.kind == HUTCH_NETWORK_KIND_NONE) {
        hutch__words_add(steps, HUTCH_SHIM_ENTER_NETWORK);
    }
    hutch__words_add(steps, HUTCH_SHIM_ENCLOSE_BUILDER);
    hutch__words_add(steps, "host_root=%d", hutch__identity_current().is_host_root);
    if (builder_fd >= 0)
        hutch__words_add(steps, "network_fd=%d", builder_fd);
    return add_resolver(steps, &spec.network, work, err);
}

int hutch__enclosure_explain(struct hutch__enclosure *enclosure, const struct hutch__call *call,
                             const char *work, const hutch_error *failure, hutch_error **err)
{
    if (enclosure->builder_end >= 0 &&
        hutch__text_ends_with(hutch_error_message(failure), HUTCH_BUILDER_NO_NETWORK)) {
        hutch__close(&enclosure->helper_end);
        HUTCH_TRY(hutch__network_await(call, work, enclosure->builder_end, err));
    }
    return hutch__error_copy(err, failure);
}
