/* The steps with which a normal user's shim becomes root of a user namespace. A container's own
 * user namespace (namespaces.h) is a child of that one. */
#pragma once

#include "programs/shim/step.h"

void map_own_id(const struct step *step);
void map_subordinate_ids(const struct step *step);
