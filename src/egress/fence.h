/* Deciding what a sandbox's fence is to be. wire/fence.h describes the words that result, and each
 * engine has its own way to get them installed. */
#pragma once

#include "base/process/words.h"
#include "engine/engine.h"

/* Whether a new container with this spec gets a fence. */
bool hutch__spec_needs_fence(const struct hutch__spec *spec);
/* Returns an added capability with which a command could get past a fence, or NULL. */
const char *hutch__fence_breaking_capability(const struct hutch__spec *spec);
/* Refuses the options of a new container with which its fence would not hold. */
int hutch__fence_check(const struct hutch__call *call, hutch_error **err);
/* Appends the words for one boot. They depend on the addresses that the host has now. */
int hutch__fence_describe(const struct hutch__spec *spec, bool has_ipv6, struct hutch__words *out,
                          hutch_error **err);
/* Appends a word for each name server of the host, which an engine may pass on or forward to. */
int hutch__fence_add_host_name_servers(struct hutch__words *out, hutch_error **err);
/* Fails with HUTCH_EUNSUPPORTED, and adds the remedy to `message`. */
int hutch__fence_fail(const struct hutch__spec *spec, const char *message, hutch_error **err);

/* Whether the container was created with a fence. One that Mastra's provider or hutch 0.1.0 created
 * has none, whatever its options are. */
static inline bool hutch__container_has_fence(const struct hutch__container *container)
{
    return json_is_object(json_object_get(container->manifest, "fence"));
}

/* A container that does not exist yet does not lack one. */
static inline bool hutch__container_lacks_fence(const struct hutch__container *container)
{
    return hutch__container_exists(container) && !hutch__container_has_fence(container);
}
