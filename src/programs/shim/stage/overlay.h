/* The steps that put the overlays of a container's root and review volumes on the stage. */
#pragma once

#include "programs/shim/step.h"

void stage_root(const struct step *step);
void stage_review(const struct step *step);
