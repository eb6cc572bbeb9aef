/* The step that turns an overlay's upper directory into a layer. It runs in the shim because the
 * directory has the owner and the mode of the container's root, which a command may have changed.
 */
#pragma once

#include "programs/shim/step.h"

void seal_layer(const struct step *step);
