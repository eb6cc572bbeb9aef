/* The step that merges two overlay layers into one. It runs in the shim because only the root of a
 * container's user namespace may move all of that container's files. */
#pragma once

#include "programs/shim/step.h"

/* Makes the layer `top` show what it and `below` show together. It does so by moving entries out of
 * `below` and into `top`. */
void merge_layers(const struct step *step);
