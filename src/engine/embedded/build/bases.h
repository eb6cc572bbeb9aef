/* Giving buildah the images that a Dockerfile needs. They come from the image store, which pulls a
 * missing one, so a name means the same to FROM as it does to a sandbox. */
#pragma once

#include "engine/build_plan.h"
#include "engine/embedded/build/buildah.h"

/* Puts each image into the builder's storage, unless it is there. `out` receives the Dockerfile,
 * with the storage's name in the place of each reference. */
int hutch__bases_provide(struct hutch__builder *builder, const struct hutch__build_plan *plan,
                         struct hutch__buf *out, hutch_error **err);
