/* The step that deletes a tree of files, which nothing else may change meanwhile. It spares the
 * start of `rm`, which takes longer than deleting a small sandbox does. Unlike `rm`, it fails on a
 * path that is longer than PATH_MAX. */
#pragma once

#include "programs/shim/step.h"

void delete_tree(const struct step *step);
