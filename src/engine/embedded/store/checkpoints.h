/* The embedded engine's part in checkpoints (see engine/checkpoint_store.h).
 *
 * A snapshot is an overlay layer: a copy of what a sandbox had written, which lies below the files
 * of each sandbox that starts from it. The JSON object that finds it again (`reference` in struct
 * hutch__snapshot) has the members "layer" (the layer's directory), "image" (a digest, unless the
 * image is `host`) and "identity". */
#pragma once

#include "engine/checkpoint_store.h"

extern const struct hutch__checkpoint_store hutch__embedded_checkpoints;
