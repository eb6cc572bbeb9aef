/* Building a Dockerfile with the `build` command of an engine's program. */
#pragma once

#include "base/process/words.h"
#include "engine/build_plan.h"

/* This implements `build_image` of `struct hutch__engine`. */
int hutch__program_build(const struct hutch__call *call, const struct hutch__build_request *request,
                         hutch_error **err);

/* Adds a flag `--build-arg` for each argument. Docker, Podman and buildah read an argument's value
 * from their environment if the flag has only its name, which keeps it from other users of the
 * machine. So the value goes to `variables`, unless its name could steer the builder there.
 * `may_set_proxies` makes an exception for names such as https_proxy. If `variables` is NULL, every
 * value is in its flag. */
int hutch__build_add_arguments(const struct hutch__build_plan *plan, bool may_set_proxies,
                               struct hutch__words *words, struct hutch__words *variables,
                               hutch_error **err);
/* Adds the flags for the target and the cache, which all builders spell alike. */
void hutch__build_add_common_flags(const struct hutch__build_plan *plan,
                                   struct hutch__words *words);
