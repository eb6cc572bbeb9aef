/* The step that repeats a layer as a tree of hard links, so that it can be merged. `cp -al` would
 * not do: it fails on a path longer than PATH_MAX, and on a file that has half of the links that
 * the file system allows. All whiteouts of a layer are links to one file, so that is common. */
#pragma once

#include "programs/shim/step.h"

void link_layer(const struct step *step);
