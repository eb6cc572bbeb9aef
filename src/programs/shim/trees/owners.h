/* The step that exchanges root's ids with those of another user in a tree of files. Taking it twice
 * restores the tree. Nothing else may change the tree meanwhile. */
#pragma once

#include "programs/shim/step.h"

void swap_owners(const struct step *step);
