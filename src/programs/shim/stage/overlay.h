/* The step that puts the overlay of a container's root on the stage. */
#pragma once

#include "programs/shim/step.h"

void stage_root(const struct step *step);
