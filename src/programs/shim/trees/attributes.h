/* Making a new file or directory look like another. */
#pragma once

#include <stdbool.h>

enum overlay_attributes { WITH_OVERLAY_ATTRIBUTES, WITHOUT_OVERLAY_ATTRIBUTES };

/* Copies the owner, the mode, the times and the extended attributes between two descriptors. It
 * returns false and sets errno if it fails. */
bool copy_attributes(int from, int to, enum overlay_attributes overlay_attributes);
