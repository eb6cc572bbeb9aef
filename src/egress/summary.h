/* Saying what a sandbox can reach, for people and for models. */
#pragma once

#include "engine/engine.h"

/* Appends a few words. `lacks_fence` is for a container that was created without one. */
void hutch__network_summarize(const struct hutch__engine *engine, const struct hutch__spec *spec,
                              bool lacks_fence, struct hutch__buf *out);
/* Appends whole lines about the network and the secrets, for a model's instructions. */
void hutch__network_explain(const struct hutch__engine *engine, const struct hutch__spec *spec,
                            bool lacks_fence, struct hutch__buf *out);
